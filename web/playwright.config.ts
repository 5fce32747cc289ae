import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
  (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)),
);
const executablePath = process.env.PERCH_CHROMIUM ?? onPath.find((path) => existsSync(path));
if (!executablePath) throw new Error("The browser tests need Chromium. Put it on PATH, or name it in PERCH_CHROMIUM.");

export default defineConfig({
  testDir: "e2e",
  outputDir: "test-results/browser",
  globalSetup: "./e2e/rig/build.ts",
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  reporter: "list",
  timeout: 300_000,
  expect: { timeout: 60_000 },
  use: {
    actionTimeout: 60_000,
    launchOptions: {
      executablePath,
      // perch.test is loopback under a name that is not a secure context. No other name resolves.
      args: ["--host-resolver-rules=MAP perch.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
    },
  },
  projects: [
    {
      name: "phone",
      grepInvert: /@heavy/,
      use: { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true },
    },
    { name: "desktop", use: { viewport: { width: 1280, height: 800 } } },
  ],
});
