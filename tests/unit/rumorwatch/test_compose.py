import yaml

from tests.environment import CHECKOUT

SERVICES = yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"]


def test_every_listener_beyond_kafkas_own_container_needs_the_password():
    kafka = SERVICES["kafka"]["environment"]
    addresses = dict(pair.split("://") for pair in kafka["KAFKA_LISTENERS"].split(","))
    pairs = kafka["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"].split(",")
    protocols = dict(pair.split(":") for pair in pairs)
    reachable = [name for name, address in addresses.items() if "localhost" not in address]
    assert reachable
    for name in reachable:
        assert protocols[name] == "SASL_PLAINTEXT"
        assert "${KAFKA_PASSWORD:?" in kafka[f"KAFKA_LISTENER_NAME_{name}_PLAIN_SASL_JAAS_CONFIG"]


def test_every_role_has_kafkas_password():
    roles = [service["environment"] for service in SERVICES.values() if "build" in service]
    assert {role["RUMORWATCH_KAFKA_PASSWORD"] for role in roles} == {"${KAFKA_PASSWORD}"}
