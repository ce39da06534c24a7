"""Make Ctrl-C and SIGTERM reach a main thread that is waiting."""

import os
import signal
import sys
import threading


def wake_main_thread_on_signals() -> None:
    """Interrupt the main thread's wait whenever a signal with a Python handler arrives.

    The kernel may give a signal to any thread, as it does after Ctrl-Z. Python runs handlers on the main thread alone,
    and doesn't wake it for that.
    """
    if sys.platform == "win32":
        return
    arrivals, notices = os.pipe()
    os.set_blocking(notices, False)
    signal.set_wakeup_fd(notices, warn_on_full_buffer=False)
    signal.signal(signal.SIGURG, lambda *_: None)
    main_thread = threading.get_ident()

    def relay() -> None:
        while number := os.read(arrivals, 1):
            if ord(number) != signal.SIGURG:
                signal.pthread_kill(main_thread, signal.SIGURG)

    threading.Thread(target=relay, name="signals", daemon=True).start()
