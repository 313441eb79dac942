/** The state in IndexedDB, whose transactions take turns across tabs. */

import { HushtallyError, StateError } from "../problems.js";
import type { Store, Update } from "./platform.js";

const MAIN = "main";
const NOTES = "notes";

export class IndexedDbStore implements Store {
  readonly #name: string;
  #opening: Promise<unknown> = Promise.resolve();
  #database: IDBDatabase | undefined;
  #consent: boolean | undefined;
  #wasUsed = false;
  /** Transactions that have not yet written. */
  readonly #waiting = new Set<IDBTransaction>();

  constructor(app: string) {
    this.#name = `hushtally/${app}`;
  }

  storedConsent(): boolean | undefined {
    return this.#marker("opted-out") ? false : this.#consent;
  }

  async storeConsent(isGiven: boolean): Promise<void> {
    this.#consent = isGiven;
    this.#marker("opted-out", !isGiven);
    await this.#transact(true, (main) => {
      this.#consent = isGiven;
      main?.put(isGiven, "consent");
    });
  }

  async update(mayCreate: boolean, update: Update): Promise<void> {
    let exists = false;
    await this.#transact(mayCreate, (main, state, notes) => {
      // A new secret would void the lifetime bound, and a new ledger the budget.
      if (state === undefined && this.#wasUsed) {
        throw new StateError("the browser has lost its database");
      }
      const next = update(state, notes);
      if (main && next !== undefined) {
        if (next !== state) main.put(next, "state");
        if (notes?.length) main.transaction.objectStore(NOTES).clear();
      }
      exists = (next ?? state) !== undefined;
    });
    if (exists && !this.#wasUsed) this.#marker("in-use", true);
    this.#wasUsed ||= exists;
  }

  storeNotes(notes: string[]): void {
    for (const transaction of this.#waiting) transaction.abort();
    this.#waiting.clear();
    if (!notes.length || !this.#database) return;
    const transaction = this.#database.transaction(NOTES, "readwrite");
    for (const note of notes) transaction.objectStore(NOTES).add(note);
    transaction.commit();
  }

  /** In localStorage, which every tab can read at once, and which workers lack. */
  #marker(name: string, isSet?: boolean): boolean {
    const key = `${this.#name}/${name}`;
    try {
      if (isSet) localStorage.setItem(key, "1");
      else if (isSet === false) localStorage.removeItem(key);
      return !!localStorage.getItem(key);
    } catch {
      return false;
    }
  }

  async #transact(
    mayCreate: boolean,
    work: (main?: IDBObjectStore, state?: string, notes?: string[]) => void,
  ): Promise<void> {
    try {
      // Calls open the database in turn, so their transactions run in the order of the calls.
      const opened = this.#opening.then(() => this.#database ?? this.#open(mayCreate));
      this.#opening = opened.catch(() => {});
      const database = await opened;
      if (!database) return work();
      await new Promise<void>((resolve, reject) => {
        const transaction = database.transaction([MAIN, NOTES], "readwrite", {
          durability: "strict",
        });
        this.#waiting.add(transaction);
        const main = transaction.objectStore(MAIN);
        const consent = main.get("consent");
        const state = main.get("state");
        const notes = transaction.objectStore(NOTES).getAll();
        notes.onsuccess = () => {
          this.#waiting.delete(transaction);
          this.#consent = consent.result;
          try {
            work(main, state.result, notes.result);
            transaction.commit(); // From here on, it does not need the page.
          } catch (error) {
            reject(error);
            transaction.abort();
          }
        };
        transaction.oncomplete = () => resolve();
        transaction.onabort = () => {
          this.#waiting.delete(transaction);
          if (transaction.error) reject(transaction.error);
          else resolve(); // The page left before the work began.
        };
      });
    } catch (error) {
      if (error instanceof HushtallyError) throw error;
      throw new StateError(`IndexedDB gave ${(error as Error)?.name}`);
    }
  }

  /** Undefined if there is no database, and none may be made. */
  #open(mayCreate: boolean): Promise<IDBDatabase | undefined> {
    // The marker is looked for first: another tab may be making both right now.
    this.#wasUsed ||= this.#marker("in-use");
    return new Promise((resolve, reject) => {
      const request = indexedDB.open(this.#name, 1);
      request.onupgradeneeded = () => {
        if (!mayCreate) return request.transaction!.abort();
        request.result.createObjectStore(MAIN);
        request.result.createObjectStore(NOTES, { autoIncrement: true });
      };
      request.onerror = (event) => {
        event.preventDefault(); // Firefox would also report it to the page's error handler.
        if (!mayCreate && request.error?.name === "AbortError") resolve(undefined);
        else reject(request.error);
      };
      request.onsuccess = () => {
        const database = request.result;
        database.onversionchange = database.onclose = () => {
          database.close();
          this.#database = undefined;
        };
        this.#database = database;
        resolve(database);
      };
    });
  }
}
