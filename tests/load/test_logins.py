"""A login is used as a login, and is stored nowhere."""

import pickle

import pytest
from toy_folders import write_class_folder

from tokenmill import AddedToken, AutoTokenizer
from tokenmill.load.recipes import RECIPES

load, BERT = AutoTokenizer.from_pretrained, RECIPES["BertTokenizer"]


def stored_bytes(tok, folder):
    tok.save_pretrained(folder / "saved")
    files = [path for name in ("saved", "cache") for path in (folder / name).rglob("*") if path.is_file()]
    return b"".join([pickle.dumps(tok), repr(tok).encode(), *(path.read_bytes() for path in files)])


@pytest.mark.parametrize("follow", ["auto", "transformers"])
@pytest.mark.parametrize("key", ["token", "use_auth_token", "hf_token", "access_token", "HF_TOKEN", "my_token"])
def test_a_login_is_stored_nowhere(key, follow, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CACHE_DIR", str(tmp_path / "cache"))
    folder = write_class_folder(tmp_path / "old", BERT)
    tok = load(folder, follow=follow, **{key: "hf_opensesame"})
    assert len(tok) == len(load(folder))
    assert b"opensesame" not in stored_bytes(tok, tmp_path)


def test_a_login_in_a_config_is_dropped(tmp_path):
    tok = load(write_class_folder(tmp_path / "old", BERT, use_auth_token="opensesame"))
    assert b"opensesame" not in stored_bytes(tok, tmp_path)


def test_another_secret_is_refused_and_a_special_token_is_not(tmp_path):
    folder = write_class_folder(tmp_path, BERT)
    with pytest.raises(TypeError, match="wandb_token") as caught:
        load(folder, wandb_token="0a1b-opensesame")
    assert "opensesame" not in str(caught.value)
    tok = load(folder, image_token="<image>", api_token="<api>", pet_token="fox", mark_token=AddedToken("MARK"))
    assert [tok.image_token, tok.api_token, tok.pet_token, tok.mark_token] == ["<image>", "<api>", "fox", "MARK"]
