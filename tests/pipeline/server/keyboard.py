"""What the browser tests do and wait for."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)

__all__ = ["expect", "in_view", "press", "press_with_alt_gr", "saved"]


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def press_with_alt_gr(page, key, *, windows=True):
    """As a German keyboard types a bracket: Windows reports Ctrl and Alt, and a Mac Option alone."""
    event = {"type": "keyDown", "key": key, "text": key, "code": "Digit9", "modifiers": 3 if windows else 1}
    page.context.new_cdp_session(page).send("Input.dispatchKeyEvent", event)


def saved(page):
    expect(page.get_by_role("status")).to_have_text("Saved")


def in_view(page, *selectors):
    for selector in selectors:
        expect(page.locator(selector).last).to_be_in_viewport(ratio=0.99)
