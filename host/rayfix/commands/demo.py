"""rayfix demo"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for its files.")] = Path("rayfix-demo"),
    method: Annotated[str, typer.Option(help="The method to train.")] = "auto",
    on_host: Annotated[bool, typer.Option("--on-host", help="Skip the virtual gateway.")] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Show simulated people walking on the live map.")] = False,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where --serve listens.")] = "127.0.0.1:8000",
) -> None:
    """Run the whole path on a simulated site. Needs no board and no data."""
    from rayfix import demo

    model = demo.prepare(output, method)
    if serve:
        from rayfix.web.demo import serve_demo

        serve_demo(output, listen)
        return
    if method in demo.LEARNING_METHODS:
        print(f"With no survey, as {len(demo.SPEEDS_M_S)} people walk about, the mean error (simulated) is")
        print(f"  at the start  {demo.mean_error_m(output, model):.2f} m", flush=True)
        for minutes, learnt in demo.learn_from_walkers(output, model):
            print(f"  after {minutes} min   {demo.mean_error_m(output, model := learnt):.2f} m", flush=True)
    outcome = demo.follow_walks(output, model, on_host)
    print(f"{outcome.fixes} fixes, computed on {outcome.where} from simulated readings")
    print(f"Mean error (simulated): {outcome.mean_m:.2f} m; 90% within {outcome.p90_m:.2f} m")
    print(f"Right room (simulated): {outcome.zone_hit:.0%} of the time")
    print(f"True and estimated tracks: {output / demo.PICTURE_FILE}")
    print("Next: `rayfix demo --serve` shows a live map, and `rayfix init DIR` starts a site of your own")
