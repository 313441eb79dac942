/**
 * The state in numbered files, safe across processes and crashes with no lock that could go stale.
 *
 * A writer makes a draft, checks that file N is still the latest, and links the draft as N + 1,
 * which only one writer can. It then removes all drafts, and only after that the older files. So
 * by the time that the name N + 1 is free again, no draft is left that could take it.
 */

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { randomHex } from "../encoding/streams.js";
import { HushtallyError, StateError } from "../problems.js";
import type { Store, Update } from "./platform.js";

/** Written once there is a secret, so that a lost state is not taken for a new one. */
const IN_USE = "state-in-use";
const OPTED_IN = "opted-in";
const OPTED_OUT = "opted-out";
const STATE_FILE = /^state-(\d+)\.json$/;
const DRAFT_FILE = /^state-[\da-f]+\.draft$/;
const CONFLICT_WAIT_MS = 1000;
const TRIES_FOR_A_MISSING_STATE = 3;

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code;
const checksum = (text: string) => createHash("sha256").update(text).digest("hex");
const framed = (state: string) => `{"sha256":"${checksum(state)}","state":${state}}\n`;

export class FileStore implements Store {
  readonly #folder: string;
  readonly #obstacle: string | undefined;
  #wasUsed = false;

  /** `obstacle` is why no state may be kept there, if there is a reason. */
  constructor(folder: string, obstacle?: string) {
    this.#folder = folder;
    this.#obstacle = obstacle;
  }

  storedConsent(): boolean | undefined {
    return this.#has(OPTED_OUT) ? false : this.#has(OPTED_IN) || undefined;
  }

  async storeConsent(isGiven: boolean): Promise<void> {
    this.#explained(() => {
      this.#makeFolder();
      this.#mark(isGiven ? OPTED_IN : OPTED_OUT);
      if (isGiven) fs.rmSync(this.#path(OPTED_OUT), { force: true });
    });
  }

  /** It has finished by the time it returns, so it also works as the process exits. */
  async update(_mayCreate: boolean, update: Update): Promise<void> {
    const giveUp = performance.now() + CONFLICT_WAIT_MS;
    for (let tries = 1; !this.#explained(() => this.#tryUpdate(update, tries)); tries++) {
      if (tries > TRIES_FOR_A_MISSING_STATE && performance.now() > giveUp) {
        throw new StateError(`other processes keep changing ${this.#folder}`);
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Math.random() * 4 * tries);
    }
  }

  /** False after a conflict with another process. */
  #tryUpdate(update: Update, tries: number): boolean {
    // The marker is looked for first: another process may be making both right now.
    const isMarked = this.#has(IN_USE);
    const latest = this.#latest();
    if (!latest && (isMarked || this.#wasUsed)) {
      // A listing can miss both files while one takes the other's place.
      if (tries < TRIES_FOR_A_MISSING_STATE) return false;
      throw new StateError(`its file in ${this.#folder} is missing`);
    }
    const state = latest ? this.#read(latest) : undefined;
    if (latest && state === undefined) return false;
    const next = update(state, []);
    if (next !== undefined && next !== state && !this.#commit(next, latest)) return false;
    this.#wasUsed = (next ?? state) !== undefined;
    if (next !== undefined && !isMarked) this.#mark(IN_USE);
    return true;
  }

  /** Undefined if a later file has just replaced it. An older one is never used in its place. */
  #read(number: number): string | undefined {
    const path = this.#path(`state-${number}.json`);
    try {
      const text = fs.readFileSync(path, "utf8");
      const state = text.slice(framed("").length - 2, -2);
      if (framed(state) !== text) throw new StateError(`${path} is damaged`);
      return state;
    } catch (error) {
      if (this.#latest() !== number) return undefined;
      throw error;
    }
  }

  #commit(state: string, latest: number): boolean {
    this.#makeFolder();
    const draft = this.#path(`state-${randomHex(8)}.draft`);
    const descriptor = fs.openSync(draft, "wx", 0o600);
    try {
      try {
        if (this.#latest() !== latest) return false;
        fs.writeFileSync(descriptor, framed(state));
        fs.fsyncSync(descriptor);
      } finally {
        fs.closeSync(descriptor);
      }
      fs.linkSync(draft, this.#path(`state-${latest + 1}.json`));
    } catch (error) {
      if (codeOf(error) === "EEXIST" || this.#latest() !== latest) return false;
      if (codeOf(error) === "ENOENT") return false; // The previous writer cleared the drafts.
      throw error;
    } finally {
      this.#remove(draft);
    }
    this.#syncFolder();
    const names = fs.readdirSync(this.#folder);
    const drafts = names.filter((name) => DRAFT_FILE.test(name));
    if (drafts.every((name) => this.#remove(this.#path(name)))) {
      const older = names.filter((name) => Number(STATE_FILE.exec(name)?.[1]) <= latest);
      for (const name of older) this.#remove(this.#path(name));
    }
    return true;
  }

  /** Windows may refuse while another process has the file open. A later writer tries again. */
  #remove(path: string): boolean {
    try {
      fs.unlinkSync(path);
      return true;
    } catch (error) {
      return codeOf(error) === "ENOENT";
    }
  }

  #latest(): number {
    const names = this.#has(".") ? fs.readdirSync(this.#folder) : [];
    return Math.max(0, ...names.map((name) => Number(STATE_FILE.exec(name)?.[1] ?? 0)));
  }

  #makeFolder(): void {
    if (this.#obstacle) throw new StateError(this.#obstacle);
    fs.mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
  }

  #mark(name: string): void {
    fs.closeSync(fs.openSync(this.#path(name), "a", 0o600));
    this.#syncFolder();
  }

  #syncFolder(): void {
    if (process.platform === "win32") return; // Windows cannot open a folder.
    const descriptor = fs.openSync(this.#folder, "r");
    try {
      fs.fsyncSync(descriptor);
    } finally {
      fs.closeSync(descriptor);
    }
  }

  #has(name: string): boolean {
    return !this.#obstacle && fs.existsSync(this.#path(name));
  }

  #path(name: string): string {
    return join(this.#folder, name);
  }

  #explained<Result>(action: () => Result): Result {
    try {
      return action();
    } catch (error) {
      if (error instanceof HushtallyError || !codeOf(error)) throw error;
      throw new StateError(`${this.#folder} gave ${codeOf(error)}`);
    }
  }
}
