"""Real handshakes with the real server, on certificates from openssl."""

import ssl
import subprocess

import pytest
from fake_server import dict_store, fake_fixture  # noqa: F401

import memvigil
from memvigil._http import Http


def issue(folder, name, ca=None):
    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=folder, check=True, capture_output=True)

    new = f"req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -subj /CN={name}"
    if ca is None:
        return openssl(f"{new} -x509 -days 2 -addext keyUsage=critical,keyCertSign -out {name}.pem")
    (folder / "ext").write_text("subjectAltName=IP:127.0.0.1\nauthorityKeyIdentifier=keyid\n")
    openssl(f"{new} -out request")
    openssl(f"x509 -req -in request -CA {ca}.pem -CAkey {ca}.key -days 2 -set_serial 2 -extfile ext -out {name}.pem")


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    for name, ca in {"ca": None, "other": None, "server": "ca", "agent": "ca", "stranger": "other"}.items():
        issue(folder, name, ca)
    return folder


def context(pki, ca, own=None):
    made = ssl.create_default_context(cafile=pki / f"{ca}.pem")
    if own:
        made.load_cert_chain(pki / f"{own}.pem", pki / f"{own}.key")
    return made


def test_mutual_tls_works_and_no_fault_in_it_is_an_outage(pipeline, pki, fake, monkeypatch, eventually):
    files = {"cert": "server.pem", "key": "server.key", "client_ca": "ca.pem"}
    server = pipeline({"tls": {name: str(pki / file) for name, file in files.items()}}, wait=False)
    url = server.url.replace("http:", "https:")
    own = ["--client-cert", pki / "agent.pem", "--client-key", pki / "agent.key"]
    token = eventually(lambda: server.run("token", "create", "bot", "--role=agent", *own, check=False).stdout.strip())

    for cause, settings in {
        "not trusted": {"server": url, "tls": context(pki, "other", "agent")},
        "requires a client certificate": {"server": url, "tls": context(pki, "ca")},
        "does not accept the client certificate": {"server": url, "tls": context(pki, "ca", "stranger")},
        "must begin with https://": {"server": server.url},
        "does not speak TLS": {"server": fake.url.replace("http:", "https:")},
    }.items():
        client, rows = server.client(token=token, timeout=30, **settings), {}
        with pytest.raises(memvigil.Refused, match=cause) as refused:
            dict_store(client, rows).put("a", 1)
        assert refused.value.status in (0, 401) and token not in str(refused.value)
        assert (rows, client.stats().outages, client.stats().spooled) == ({}, 0, 0)
        client.close()

    for name, file in {"CA": "ca.pem", "CLIENT_CERT": "agent.pem", "CLIENT_KEY": "agent.key"}.items():
        monkeypatch.setenv("MEMVIGIL_" + name, str(pki / file))
    store = dict_store(server.client(server=url, token=token, when_down="fail", timeout=30))
    store.put("a", 1)
    assert store.get("a") == 1
    server.run("token", "revoke", "bot", *own)
    with pytest.raises(memvigil.Refused, match="revoked"):
        store.get("a")
    with pytest.raises(ValueError, match="in the clear"):
        server.client()


@pytest.mark.parametrize("name", ["MEMVIGIL_CA", "MEMVIGIL_CLIENT_CERT", "MEMVIGIL_CLIENT_KEY"])
def test_a_bad_file_names_its_variable(name, monkeypatch, tmp_path):
    monkeypatch.setenv(name, str(tmp_path / "missing"))
    with pytest.raises(memvigil.MemvigilError, match=name):
        memvigil.Client("https://localhost:1", "token", when_down="fail")


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("3600", 30), ("soon", 0)])
def test_a_busy_server_says_how_long_to_wait(fake, header, seconds):
    fake.status, fake.retry_after = 429, header
    with pytest.raises(memvigil.Unavailable) as busy:
        Http(fake.url, "token", 30).post([])
    assert busy.value.retry_after == seconds


def test_the_spool_waits_that_long(fake, monkeypatch, eventually):
    rests = []
    monkeypatch.setattr("memvigil._runner.Runner._rest", lambda runner, seconds: rests.append(seconds))
    fake.status, fake.retry_after = 429, "7"
    dict_store(fake.client()).put("a", 1)
    eventually(lambda: 7 in rests)
