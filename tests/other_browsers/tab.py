"""A WebDriver window whose actions wait for the page, as Playwright's do."""

from selenium.common import ElementClickInterceptedException, ElementNotInteractableException
from selenium.common import StaleElementReferenceException as Stale
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.driving import PATIENCE

WATCH = """
    window.faults = [];
    addEventListener("error", ({ message }) => faults.push(message));
    addEventListener("unhandledrejection", ({ reason }) => faults.push(String(reason)));
    const log = console.error;  // Streamlit catches what a component throws, and only logs it.
    console.error = (...parts) => (/Component Error/.test(parts.join()) && faults.push(parts.join()), log(...parts));
"""
FIND = """return [...document.querySelectorAll(arguments[0])]
    .find((each) => each.getClientRects().length && each.textContent.includes(arguments[1]))"""


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def open(self, address):
        self.driver.get(address)
        self.driver.execute_script(WATCH)

    def faults(self):
        return self.driver.execute_script("return window.faults")

    def until(self, condition, what):
        redrawn = [Stale, ElementClickInterceptedException, ElementNotInteractableException]
        return WebDriverWait(self.driver, PATIENCE, 0.1, redrawn).until(lambda _: condition(), f"waiting for {what}")

    def find(self, selector, text=""):
        return self.until(lambda: self.driver.execute_script(FIND, selector, text), f"{selector} {text}")

    def click(self, selector, text=""):
        self.until(lambda: self.find(selector, text).click() or True, f"a click on {selector} {text}")

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def control(self, key):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()

    def upload(self, file):
        self.driver.find_element(By.CSS_SELECTOR, "input[type=file]").send_keys(str(file))

    def verdict(self, kind):
        return self.find(f'.gc-verdict[data-verdict="{kind}"]')

    def editor_text(self):
        self.find(".gc-editor .ace_line")
        return self.driver.execute_script("return ace.edit(document.querySelector('.gc-editor')).getValue()")
