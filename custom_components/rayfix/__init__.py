"""Forward what Home Assistant's Bluetooth scanners hear to rayfix, through MQTT."""

from homeassistant.components import mqtt
from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HassJob, HomeAssistant
from homeassistant.exceptions import ConfigEntryNotReady

from .forwarder import Forwarder


async def async_setup_entry(hass: HomeAssistant, entry: ConfigEntry[Forwarder]) -> bool:
    if not await mqtt.async_wait_for_mqtt_client(hass):
        raise ConfigEntryNotReady("the MQTT integration isn't running")
    entry.runtime_data = forwarder = Forwarder(hass)
    await forwarder.start(entry)
    entry.async_on_unload(hass.async_add_shutdown_job(HassJob(forwarder.stop)))  # these run while MQTT is still up
    return True


async def async_unload_entry(hass: HomeAssistant, entry: ConfigEntry[Forwarder]) -> bool:
    await entry.runtime_data.stop()
    return True
