/** A Node process, or Electron's main one. */

import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { threadId } from "node:worker_threads";
import { randomHex } from "../encoding/streams.js";
import { check } from "../problems.js";
import { FileStore } from "./files.js";
import type { Lifecycle, Platform } from "./platform.js";

const APP = /^[\p{L}\p{N}_]([\p{L}\p{N}_ .+-]{0,62}[\p{L}\p{N}_+])?$/u;

const watching = new Set<Lifecycle>();
const liveRuns = new Set<string>();

/** Those that have had their flush at exit. Another would keep the process from ever ending. */
const flushed = new WeakSet<Lifecycle>();

/** A device that never runs again has no later flush. */
function onIdle(): void {
  for (const client of watching) {
    if (!client.device.sendsAfterRun || flushed.has(client)) continue;
    flushed.add(client);
    void client.endRun().then(() => client.device.startRun());
  }
}

function onExit(): void {
  for (const { device } of watching) {
    device.endRun();
    device.caughtUp().catch(() => {});
  }
}

export function processPlatform(app: string | undefined, stateDir: string | undefined): Platform {
  check((app === undefined) !== (stateDir === undefined), "Give either app or stateDir.");
  check(
    app === undefined || (typeof app === "string" && APP.test(app)),
    "app must be the app's name: up to 64 letters, digits, spaces, dots, _, + and -.",
  );
  check(
    stateDir === undefined || (typeof stateDir === "string" && isAbsolute(stateDir)),
    "stateDir must be an absolute path, or each working folder would get a new secret and budget.",
  );
  const folder = stateDir ?? join(stateHome(), app!, "hushtally");
  return {
    store: new FileStore(folder, obstacleAt(folder)),
    headers: { "User-Agent": "hushtally" },
    optOutSignal: () =>
      /^\s*(0|false|no|)\s*$/i.test(process.env.DO_NOT_TRACK ?? "") ? undefined : "DO_NOT_TRACK",
    startRun() {
      const id = `${process.pid}-${threadId}-${randomHex(8)}`;
      liveRuns.add(id);
      return [id, () => liveRuns.delete(id)];
    },
    async isRunning(run) {
      // Another thread's runs are not known here, so they last as long as the process.
      if (run.startsWith(`${process.pid}-${threadId}-`)) return liveRuns.has(run);
      const pid = Number.parseInt(run, 10);
      try {
        return process.kill(pid, 0); // Signal 0 only asks whether the process exists.
      } catch {
        return false;
      }
    },
    watch(lifecycle) {
      // One pair of listeners serves all clients, or Node would warn of a leak.
      if (!watching.size) process.on("beforeExit", onIdle).on("exit", onExit);
      watching.add(lifecycle);
      return () => {
        watching.delete(lifecycle);
        if (!watching.size) process.off("beforeExit", onIdle).off("exit", onExit);
      };
    },
  };
}

/** Not absolute if the user has no home folder. */
function stateHome(): string {
  const variable = process.env[process.platform === "win32" ? "LOCALAPPDATA" : "XDG_STATE_HOME"];
  if (process.platform !== "darwin" && variable && isAbsolute(variable)) return variable;
  const paths: Record<string, string> = {
    win32: "AppData/Local",
    darwin: "Library/Application Support",
  };
  try {
    return join(homedir(), paths[process.platform] ?? ".local/state");
  } catch {
    return "";
  }
}

function obstacleAt(folder: string): string | undefined {
  if (!isAbsolute(folder)) return "the user has no home folder";
  const user = Number(process.env.SUDO_UID);
  if (!user || process.geteuid?.() !== 0 || existsSync(folder)) return undefined;
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  // A folder that root made there would shut the user out for good, also from opting out.
  if (statSync(existing).uid !== user) return undefined;
  return "under sudo, it would belong to root in another user's home";
}
