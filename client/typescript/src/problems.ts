/** What goes wrong after set-up is reported, not thrown into the host, and never holds a value. */

export type ProblemCategory = "usage" | "state" | "upload" | "backlog" | "dropped" | "budget";

/** Thrown only for a mistake in the set-up. */
export class HushtallyError extends Error {
  override name = "HushtallyError";

  constructor(
    message: string,
    readonly category: ProblemCategory = "usage",
  ) {
    super(message);
  }
}

export function check(holds: unknown, message: string): asserts holds {
  if (!holds) throw new HushtallyError(message);
}

export function stateError(cause: string): HushtallyError {
  return new HushtallyError(`The state cannot be used: ${cause}. Nothing is sent.`, "state");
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
    if (error instanceof HushtallyError) this.tell(error.category, error.message);
    else this.tell("usage", "There was an unexpected error.");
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
