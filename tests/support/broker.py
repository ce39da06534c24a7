"""A real Mosquitto on loopback, and a client that records what it publishes."""

import getpass
import json
import socket
import subprocess
import threading

from paho.mqtt.client import CallbackAPIVersion, Client, topic_matches_sub

from support.tools import eventually, need


class Mosquitto:
    def __init__(self, folder, *settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = folder / "mosquitto.conf"
        lines = [
            f"user {getpass.getuser()}",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        self.config.write_text("\n".join(lines))

    def __enter__(self):
        self.process = subprocess.Popen([need("mosquitto"), "-c", self.config], stderr=subprocess.DEVNULL)
        eventually(self._listening)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def signal(self, number):
        self.process.send_signal(number)

    def _listening(self):
        assert self.process.poll() is None, "mosquitto stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Listener:
    def __init__(self, broker, topic="#"):
        self.messages = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, message: self.messages.append((message.topic, message.payload.decode()))
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        assert subscribed.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def on(self, pattern):
        return [payload for topic, payload in list(self.messages) if topic_matches_sub(pattern, topic)]

    def json_on(self, pattern):
        return [json.loads(payload) for payload in self.on(pattern)]

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload if isinstance(payload, str) else json.dumps(payload), 1, retain)
