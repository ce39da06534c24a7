"""Write a compiled MLP's files, without harming what its folder already holds."""

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.manifests import MARK, holds, manifest_files
from rayfix_codegen.mlp.compiled import CompiledMlp
from rayfix_codegen.targets import Core

EMLEARNS_MARK = "#include <eml_net"


def write_folder(compiled: CompiledMlp, files: dict[str, bytes], core: Core) -> None:
    folder = compiled.folder
    try:
        _check_folder(compiled, files)
        if compiled.format == "c":
            manifests = manifest_files(folder, compiled.name, [f"{compiled.name}.c"], core)
            files = files | {path: text.encode() for path, text in manifests.items()}
        for path, contents in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(contents)
    except OSError as error:
        raise CodegenError(f"can't write {error.filename or folder}: {error.strerror}. Choose another folder") from None


def _check_folder(compiled: CompiledMlp, files: dict[str, bytes]) -> None:
    for path in (compiled.folder / name for name in files if not name.endswith(".mpy")):
        is_emlearns = compiled.format == "emlearn" and path.suffix == ".h" and holds(path, EMLEARNS_MARK)
        if path.exists() and not (holds(path, MARK) or is_emlearns):
            raise CodegenError(f"{path} would be lost, and rayfix didn't write it: choose another name or folder")
    if compiled.format == "emlearn" and holds(source := compiled.folder / f"{compiled.name}.c", MARK):
        raise CodegenError(f"{source} needs the header that this would replace: choose another name or folder")
