# rayfix with a broker of its own. Put MQTT_PASSWORD, and this computer's HOST_ADDRESS, in .env. See docs/install.md.
name: rayfix

services:
  rayfix:
    build: .
    command: [--mqtt, "mqtt://rayfix@mosquitto", --allow-host, "http://${HOST_ADDRESS:-localhost}:8000"]
    environment:
      RAYFIX_MQTT_PASSWORD: ${MQTT_PASSWORD:?choose a password for the broker, and write MQTT_PASSWORD=... in .env}
    ports: ["8000:8000"]
    volumes: ["data:/data"]
    depends_on: [mosquitto]
    init: true
    restart: unless-stopped
    stop_grace_period: 30s

  mosquitto:
    image: eclipse-mosquitto:2
    command:
      - sh
      - -ec
      - |
        cd /mosquitto/data
        rm -f passwords
        mosquitto_passwd -b -c passwords rayfix "$$MQTT_PASSWORD"
        printf '%s\n' "listener 1883" "password_file $$PWD/passwords" \
          "persistence true" "persistence_location $$PWD/" > mosquitto.conf
        chown -R mosquitto:mosquitto .
        exec mosquitto -c mosquitto.conf
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD}
    ports: ["1883:1883"]
    volumes: ["broker:/mosquitto/data"]
    restart: unless-stopped

volumes:
  data:
  broker:
