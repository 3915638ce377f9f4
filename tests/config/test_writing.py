import pytest

from bosal.engine.config import save_provider, save_user_setting
from bosal.engine.records.base import UsageError

LOCAL = "http://127.0.0.1:9/v1"


def test_set_up_saves_a_private_key_that_stays_with_its_address(site):
    config = site.load()
    draft = config.draft_endpoint("openai", "gpt-4o", ' sk-"pasted"\n')
    save_provider(config, "openai", "gpt-4o", ' sk-"pasted"\n')
    assert site.load({"OPENAI_BASE_URL": LOCAL}).endpoint() == draft
    assert (draft.api_key, draft.base_url) == ('sk-"pasted"', "https://api.openai.com/v1")
    assert site.user_file.stat().st_mode & 0o777 == 0o600
    with pytest.raises(UsageError, match="a key for another address"):
        save_provider(config.reload(), "openai", "m", base_url=LOCAL)
    assert site.load().endpoint() == draft


def test_a_new_model_does_not_inherit_the_old_ones_prices(site):
    site.write(f"[providers.mine]\nbase_url = '{LOCAL}'\nmodel = 'cheap'\nprices = {{input = 1, output = 1}}\n")
    save_provider(site.load(), "mine", "dear")
    config = site.load()
    assert (config.endpoint().model, config.endpoint().prices) == ("dear", None)
    assert config.endpoint(model="cheap").prices.input == 1
    save_provider(config, "ollama", "qwen3")
    assert site.load().endpoint().origin == "chat ollama qwen3"


@pytest.mark.parametrize("form", ["[ui]\r\ntheme = 'dark'", "ui.theme = 'dark'", "ui = {theme = 'dark'}"])
def test_saving_keeps_comments_line_ends_and_a_symlink(site, form):
    real = site.work / "dotfiles.toml"
    before = f"\ufeff# mine\r\n{form}  # easy on the eyes\r\n"
    real.write_bytes(before.encode())
    site.home.mkdir()
    site.user_file.symlink_to(real)
    save_user_setting(site.load(), "ui.theme", "light")
    assert site.user_file.is_symlink() and real.read_bytes().decode() == before.replace("dark", "light")
    save_provider(site.load(), "my.server", "m", base_url=LOCAL)
    assert (site.load().endpoint().provider, site.load().settings.ui.theme) == ("my.server", "light")
    assert [path.name for path in site.work.iterdir()] == ["dotfiles.toml"]


@pytest.mark.parametrize(("content", "theme"), [("[ui\n", "light"), ("ui = 3\n", "light"), ("# fine\n", "mauve")])
def test_nothing_is_written_over_a_broken_file_or_into_a_good_one(site, content, theme):
    config = site.load()
    site.write(content)
    with pytest.raises(UsageError, match=r"config\.toml"):
        save_user_setting(config, "ui.theme", theme)
    assert site.user_file.read_text() == content
