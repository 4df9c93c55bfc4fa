"""The certificates that replicas may serve: their own from a shared Secret, or those in a folder."""

import contextlib
import ipaddress
import re
import secrets
import ssl
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from trueup.documents import MAX_SMALL_BYTES, read_text
from trueup.errors import InputError
from trueup.kube.client.client import Client
from trueup.kube.model.builtin import Secret
from trueup.kube.model.objects import Key, Metadata

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_ENTRY = re.compile(r"serving-\w+\.pem")
# The API server's clock may be behind ours.
_BACKDATED = 3600


@dataclass(frozen=True)
class Certificate:
    pem: str = field(repr=False)  # the key, and then the chain
    # What the API server must trust to accept it.
    authorities: tuple[str, ...]
    expires: float
    hosts: frozenset[str]

    @classmethod
    def parse(cls, pem: str, authorities: str) -> "Certificate":
        """It raises ValueError, or TypeError for an encrypted key."""
        leaf = x509.load_pem_x509_certificate(pem.encode())
        names = (
            each.value for each in leaf.extensions if isinstance(each.value, x509.SubjectAlternativeName)
        )
        hosts = frozenset(str(name.value) for each in names for name in each)
        key = serialization.load_pem_private_key(pem.encode(), None)
        if key.public_key() != leaf.public_key():
            raise ValueError("the key is another certificate's")
        return cls(pem, tuple(split_bundle(authorities)), leaf.not_valid_after_utc.timestamp(), hosts)

    def serves(self, host: str, now: float) -> bool:
        return now < self.expires and not self.hosts.isdisjoint((host, f"*.{host.partition('.')[2]}"))

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # ssl loads keys only from a file. A pod with a read-only root can still write to /dev/shm.
        with tempfile.NamedTemporaryFile("w", dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as file:
            file.write(self.pem)
            file.flush()
            context.load_cert_chain(file.name, password="")  # never prompt
        return context


def split_bundle(pem: str) -> list[str]:
    return [f"{found}\n" for found in _PEM.findall(pem)]


def is_valid(pem: str, now: float) -> bool:
    with contextlib.suppress(ValueError):
        return now < x509.load_pem_x509_certificate(pem.encode()).not_valid_after_utc.timestamp()
    return False


def self_signed(host: str, now: float, validity: float) -> str:
    """It is its own authority, so there is no longer-lived key to guard."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"trueup-{secrets.token_hex(8)}")])
    name: x509.GeneralName = x509.DNSName(host)
    with contextlib.suppress(ValueError):
        name = x509.IPAddress(ipaddress.ip_address(host))
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(now - _BACKDATED, UTC))
        .not_valid_after(datetime.fromtimestamp(now + validity, UTC))
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (private + certificate.public_bytes(pem)).decode()


def renewal(data: Mapping[str, bytes], host: str, now: float, validity: float) -> dict[str, bytes | None]:
    """The changes to the Secret: expired entries go, and one is added halfway through the last one."""
    found = _entries(data)
    changes: dict[str, bytes | None] = {name: None for name, each in found.items() if each.expires <= now}
    if not any(each.serves(host, now + validity / 2) for each in found.values()):
        changes[f"serving-{secrets.token_hex(4)}.pem"] = self_signed(host, now, validity).encode()
    return changes


def _entries(data: Mapping[str, bytes]) -> dict[str, Certificate]:
    found = {}
    for name in filter(_ENTRY.fullmatch, data):
        with contextlib.suppress(ValueError, TypeError):
            found[name] = Certificate.parse(data[name].decode(), data[name].decode())
    return found


async def from_secret(client: Client, key: Key, host: str, validity: float) -> list[Certificate]:
    """Oldest first. Any replica may renew them. One that loses the race gets a Conflict, and reads again."""
    secret = await client.get(Secret, key.name, key.namespace)
    changes = renewal(secret.data if secret else {}, host, time.time(), validity)
    if secret is None:
        data = {name: value for name, value in changes.items() if value}
        secret = await client.create(
            Secret(metadata=Metadata(name=key.name, namespace=key.namespace), data=data)
        )
    elif changes:
        secret = await client.patch(secret, {"data": changes})
    return sorted(_entries(secret.data).values(), key=lambda each: each.expires)


def from_folder(folder: str) -> list[Certificate]:
    """The three files of a Secret that cert-manager keeps."""
    key, chain, authorities = (
        read_text(Path(folder, name), MAX_SMALL_BYTES) for name in ("tls.key", "tls.crt", "ca.crt")
    )
    if not split_bundle(authorities):
        raise InputError(f"{Path(folder, 'ca.crt')}: holds no PEM certificate")
    try:
        certificate = Certificate.parse(f"{key}\n{chain}", authorities)
        certificate.tls_context()
    except (ValueError, TypeError, ssl.SSLError):
        raise InputError(
            f"{folder}: tls.crt and tls.key must be a matching, unencrypted PEM pair that TLS accepts"
        ) from None
    return [certificate]
