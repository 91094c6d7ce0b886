"""The table of settings that the Go client and the command line are tested with too."""

import json
import re
from string import Template

import pytest
from harness import REPO

from nsd_client import Client
from nsd_client._config import Settings, resolve
from nsd_client._settings import parse_addrs, split_addrs, trust

TABLE = json.loads((REPO / "testdata/settings.json").read_bytes())


def cases(part):
    params = [pytest.param(c, c.get("python", c["want"]), id=c.get("name", c["text"])) for c in TABLE[part]]
    return pytest.mark.parametrize(("case", "want"), params)


@pytest.fixture
def file(case, tmp_path):
    text = Template(case["text"]).substitute(TABLE["certificates"]).replace("\n", case.get("newline", "\n"))
    (path := tmp_path / "file").write_bytes(text.encode(case.get("encoding", "utf-8")))
    return path


@cases("addresses")
def test_addresses(case, want):
    if want is None:
        with pytest.raises(ValueError, match="HOST:PORT"):
            Client(case["text"])
        return
    addrs, secure = parse_addrs(case["text"])
    assert [("https://" if secure else "http://") + addr for addr in addrs] == want


@cases("token_files")
def test_token_files(case, want, file):
    if want is None:
        with pytest.raises(ValueError, match="token"):
            Client(token_file=file)
        return
    sent = Client(token_file=file)._cluster._headers["Authorization"].encode("latin-1")  # as http.client does
    assert sent == f"Bearer {want}".encode("latin-1" if case.get("encoding") == "latin-1" else "utf-8")


@cases("ca_files")
def test_ca_files(want, file):
    if want is None:
        with pytest.raises(ValueError, match="no PEM"):
            Client(tls_ca=file)
        return
    assert sorted(cert["subject"][0][0][1] for cert in trust(file).get_ca_certs()) == want


@pytest.mark.parametrize("setting", ["token_file", "tls_ca"])
def test_an_endless_file_is_refused(setting):
    with pytest.raises(ValueError, match="limit of 4 MiB"):
        Client(**{setting: "/dev/zero"})


@pytest.mark.parametrize("case", TABLE["configurations"], ids=lambda case: case["name"])
def test_configurations(case, file, tmp_path, monkeypatch):
    (folder := tmp_path / ".config/nsd").mkdir(parents=True)
    file.rename(folder / "config.json")
    case = json.loads(Template(json.dumps(case)).substitute(DIR=folder, HOME=tmp_path))
    for name, value in {"HOME": str(tmp_path), "XDG_CONFIG_HOME": "", **case.get("env", {})}.items():
        monkeypatch.setenv(name, value)
    flags = case.get("flags", {})
    if "error" in case:
        with pytest.raises((ValueError, OSError), match=re.escape(case["error"])):
            Client(**flags)
        return
    config = flags.pop("config", None)
    if "addr" in flags:
        flags["addr"] = split_addrs(flags["addr"])
    assert resolve(Settings(**flags), config) == Settings(**case["want"])
