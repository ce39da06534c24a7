"""The set-up dialog. It has nothing to fill in: rayfix says over MQTT what it wants."""

from typing import Any

from homeassistant.components import mqtt
from homeassistant.config_entries import ConfigFlow, ConfigFlowResult

from .const import DOMAIN


class RayfixConfigFlow(ConfigFlow, domain=DOMAIN):
    async def async_step_user(self, user_input: dict[str, Any] | None = None) -> ConfigFlowResult:
        if not mqtt.mqtt_config_entry_enabled(self.hass):
            return self.async_abort(reason="no_mqtt")
        if user_input is None:
            return self.async_show_form(step_id="user")
        return self.async_create_entry(title="rayfix", data={})
