import pytest


@pytest.fixture
def served(monkeypatch):
    apps = []
    monkeypatch.setattr("uvicorn.run", lambda app, **_: apps.append(app))
    return apps


@pytest.mark.usefixtures("empty")
def test_the_link_to_a_photo_is_checked_at_the_start(cli, served):
    for template in ("javascript:alert({case})", "https://files.example/", "https://{case}.example/a", ""):
        code, _, error = cli("serve", "--photo-url", template)
        assert (code, "{case}" in error, served) == (2, True, [])
    assert not cli("serve", "--photo-url", "https://files.example/ids?upload={case}")[0]
    assert served[0].state.service.photo_url == "https://files.example/ids?upload={case}"
