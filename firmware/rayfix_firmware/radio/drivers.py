"""Starts an ESP32's radios before anything large is loaded.

Their drivers take their memory from the system's heap, and so does Python's heap as it grows.
"""

from rayfix_firmware.radio.ble import bluetooth_driver
from rayfix_firmware.radio.wifi import station_interface


def start(radios: "list[str]") -> None:
    if "wifi" in radios:
        station_interface()
    if "ble" in radios:
        try:
            bluetooth_driver().active(True)
        except (ImportError, OSError):  # the radio tries again, and reports the fault
            pass
