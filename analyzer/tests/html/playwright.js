// Lends Playwright to the tests, which are in Rust because their recordings are.
// Each line of input is a method of a Page, such as "mouse.click", and its arguments. Each line of output is the result.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const SCREENS = {
  desktop: { viewport: { width: 1280, height: 900 } },
  phone: { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true },
};

const browser = await chromium.launch({ executablePath: process.argv[2], args: ["--disable-gpu", "--disable-quic"] });
/** @type {string[]} A test fails if its page throws, opens a dialog or asks for anything but itself. */
const faults = [];
/** @type {import("playwright-core").Page} */
let page;
/** @type {Map<string, typeof page>} One for each screen, since a new one takes longer than most tests. */
const pages = new Map();

const own = {
  /** @param {keyof typeof SCREENS} screen */
  async start(screen) {
    const known = pages.get(screen);
    page = known ?? (await browser.newPage(SCREENS[screen]));
    await page.emulateMedia({ colorScheme: "light" });
    if (known) return;
    pages.set(screen, page);
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));
  },

  /**
   * Playwright's own touchscreen only taps.
   * @param {{x: number, y: number}[]} points
   */
  async swipe(...points) {
    const session = await page.context().newCDPSession(page);
    for (const [at, point] of points.entries()) {
      await session.send("Input.dispatchTouchEvent", { type: at ? "touchMove" : "touchStart", touchPoints: [point] });
    }
    await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  },
};

/** @param {string} method @param {unknown[]} values */
async function call(method, values) {
  const [first, second] = method.split(".");
  const owner = first in own ? own : second ? Reflect.get(page, first) : page;
  const result = await owner[second ?? first](...values);
  return method === "evaluate" ? result : null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...values] = JSON.parse(line);
  const value = await call(method, values).catch((error) => faults.push(String(error)));
  console.log(JSON.stringify({ value, faults: faults.splice(0) }));
}
await browser.close();
