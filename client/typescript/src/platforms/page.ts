/** A web page, a worker, or an Electron renderer. */

import { randomHex } from "../encoding/streams.js";
import { check } from "../problems.js";
import { IndexedDbStore } from "./indexed-db.js";
import type { Platform } from "./platform.js";

/** Its parts are missing on the server of a server-rendered app, and on pages without HTTPS. */
const browser = (): Partial<Navigator> & { globalPrivacyControl?: boolean } =>
  globalThis.navigator ?? {};

const isFirefox = () => browser().userAgent?.includes("Firefox");

export function pagePlatform(app: string | undefined): Platform {
  check(app, "app must be the app's name.");
  const store = new IndexedDbStore(app);
  return {
    store,
    headers: {},
    optOutSignal() {
      if (browser().globalPrivacyControl) return "Global Privacy Control";
      return browser().doNotTrack === "1" ? "Do Not Track" : undefined;
    },
    startRun() {
      const id = `hushtally/${randomHex(8)}`;
      let end = () => {};
      const ended = new Promise<void>((resolve) => {
        end = resolve;
      });
      browser()
        .locks?.request(id, () => ended)
        .catch(() => {});
      return [id, end];
    },
    // Without locks, the report waits for its own page or for the period's end.
    isRunning: async (run) =>
      (await browser().locks?.request(run, { ifAvailable: true }, (lock) => !lock)) ?? true,
    watch({ device, flush }) {
      const watching = new AbortController();
      const on = (type: string, listener: () => void) =>
        globalThis.addEventListener?.(type, listener, { signal: watching.signal });
      const unload = () => device.unload().catch(() => {});
      const resume = () => {
        if (device.isUnloading) device.startRun();
      };
      on("visibilitychange", () => document.visibilityState === "hidden" && flush());
      on("pagehide", unload);
      on("pageshow", resume);
      // Firefox often drops what a closing tab sends any later. The page may yet stay, as a new run.
      if (isFirefox() && device.run.file.metrics.some(({ send }) => send !== "after_period")) {
        on("beforeunload", () => {
          void unload();
          setTimeout(resume);
        });
      }
      return () => watching.abort();
    },
    page: {
      storeNotes: (notes) => store.storeNotes(notes),
      async persist(mayPrompt) {
        const { storage } = browser();
        // Firefox asks the user, which suits only the moment of opting in.
        const mayAsk = mayPrompt || !isFirefox();
        return (
          (await (mayAsk && storage?.persist ? storage.persist() : storage?.persisted())) ?? false
        );
      },
    },
  };
}
