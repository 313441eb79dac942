/** What goes wrong after set-up is reported, not thrown into the app, and never holds a value. */

export type ProblemCategory = "usage" | "state" | "upload" | "backlog" | "dropped" | "budget";

/** Thrown only for a mistake in the set-up. */
export class HushtallyError extends Error {
  override name = "HushtallyError";
}

/** It reaches the app only as a problem. */
export class StateError extends HushtallyError {
  constructor(cause: string) {
    super(`The state cannot be used: ${cause}. Nothing is sent.`);
  }
}

export function check(holds: unknown, message: string): asserts holds {
  if (!holds) throw new HushtallyError(message);
}

export class Problems {
  latest: string | undefined;
  readonly byCategory: Partial<Record<ProblemCategory, string>> = {};
  readonly #warned = new Set<string>();
  readonly #warn: (message: string) => void;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  /** The action's result, or undefined if it failed. The action starts at once. */
  async attempt<Result>(action: () => Result | Promise<Result>): Promise<Result | undefined> {
    try {
      return await action();
    } catch (error) {
      this.caught(error);
      return undefined;
    }
  }

  caught(error: unknown): void {
    // Text that this package did not write could hold a value.
    const message =
      error instanceof HushtallyError ? error.message : "There was an unexpected error.";
    this.tell(error instanceof StateError ? "state" : "usage", message);
  }

  tell(category: ProblemCategory, message: string, isWarning = true): void {
    this.latest = this.byCategory[category] = message;
    if (!isWarning || this.#warned.has(message)) return;
    this.#warned.add(message);
    try {
      this.#warn(message);
    } catch {
      // The app's own handler must not stop the client either.
    }
  }
}
