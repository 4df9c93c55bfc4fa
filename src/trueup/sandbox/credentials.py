"""Throwaway certificates, keys and kubeconfig files for one control plane."""

import base64
import ipaddress
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

_VALIDITY = timedelta(days=365)
_CLOCK_SKEW = timedelta(hours=1)
_AUTHORITY = x509.Name.from_rfc4514_string("CN=trueup-sandbox-ca")


@dataclass(frozen=True)
class KeyPair:
    certificate: Path
    key: Path


@dataclass(frozen=True)
class Credentials:
    authority: Path
    server: KeyPair
    admin: KeyPair
    token_key: Path

    def admin_user(self) -> dict[str, str]:
        return {
            "client-certificate-data": _inline(self.admin.certificate),
            "client-key-data": _inline(self.admin.key),
        }

    def write_kubeconfig(self, path: Path, server: str, user: dict[str, str], namespace: str) -> None:
        name = "trueup-sandbox"
        cluster = {"server": server, "certificate-authority-data": _inline(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        }
        _write_private(path, yaml.safe_dump(config).encode())


def generate_credentials(directory: Path) -> Credentials:
    authority_key = _new_key()
    may_sign_certificates = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=True,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    authority = (
        _certificate(_AUTHORITY, authority_key, authority_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(may_sign_certificates, critical=True)
        .sign(authority_key, hashes.SHA256())
    )
    credentials = Credentials(
        authority=directory / "ca.crt",
        server=_issue(directory / "server", "CN=trueup-sandbox", authority_key),
        admin=_issue(directory / "admin", "CN=admin,O=system:masters", authority_key),
        token_key=directory / "service-account.key",
    )
    credentials.authority.write_bytes(authority.public_bytes(serialization.Encoding.PEM))
    _write_key(credentials.token_key, _new_key())
    return credentials


def _issue(stem: Path, subject: str, authority_key: ec.EllipticCurvePrivateKey) -> KeyPair:
    key = _new_key()
    loopback = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    usages = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = (
        _certificate(x509.Name.from_rfc4514_string(subject), key, authority_key)
        .add_extension(x509.SubjectAlternativeName(loopback), critical=False)
        .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
        .sign(authority_key, hashes.SHA256())
    )
    pair = KeyPair(stem.with_suffix(".crt"), stem.with_suffix(".key"))
    pair.certificate.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    _write_key(pair.key, key)
    return pair


def _certificate(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, authority_key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    authority_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key())
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(_AUTHORITY)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _VALIDITY)
        # Python 3.13 rejects a chain without key identifiers.
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(authority_id, critical=False)
    )


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _write_key(path: Path, key: ec.EllipticCurvePrivateKey) -> None:
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    _write_private(path, pem)


def _write_private(path: Path, content: bytes) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)


def _inline(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()
