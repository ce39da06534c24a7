"""`rayfix doctor`: checks of the toolchain, a board, and a gateway's readers."""
