"""TLS from the environment, and the faults in it that are no outage."""

import os
import ssl

from ._errors import MemvigilError

PLAIN_TO_TLS = b"Client sent an HTTP request to an HTTPS server"

_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNKNOWN_PROTOCOL")
_REFUSALS = ("CERTIFICATE", "UNKNOWN_CA", "HANDSHAKE_FAILURE", "PROTOCOL_VERSION")


def from_environment() -> ssl.SSLContext | None:
    ca, cert, key = (_path(name) for name in ("MEMVIGIL_CA", "MEMVIGIL_CLIENT_CERT", "MEMVIGIL_CLIENT_KEY"))
    if key and not cert:
        raise MemvigilError("MEMVIGIL_CLIENT_KEY needs MEMVIGIL_CLIENT_CERT")
    if not (ca or cert):
        return None
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise MemvigilError(f"cannot use MEMVIGIL_CA, {ca}: {error}") from error
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        if cert:
            context.load_cert_chain(cert, key, _no_passphrase)
    except OSError as error:
        raise MemvigilError(f"cannot use MEMVIGIL_CLIENT_CERT, {cert}, and its key, {key or cert}: {error}") from error
    return context


def _path(name: str) -> str | None:
    return os.path.expanduser(os.environ.get(name, "")) or None


def _no_passphrase() -> bytes:
    """OpenSSL would otherwise ask at the terminal."""
    raise MemvigilError("the client's key has a passphrase: load it into an SSLContext, and give that as tls")


def fault(error: Exception) -> str:
    """Says what is wrong, if it is the settings of TLS."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); check MEMVIGIL_CA and the server's name"
    reason = getattr(error, "reason", None) if isinstance(error, ssl.SSLError) else None
    if reason in _NOT_TLS:
        return "that port does not speak TLS, so its URL may begin with http://"
    if reason and "ALERT" in reason and any(word in reason for word in _REFUSALS):
        return f"it refused the handshake ({reason}); check MEMVIGIL_CLIENT_CERT"
    return ""
