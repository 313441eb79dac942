/** The entry point for browsers, workers and Electron's renderers. */

import { BaseClient } from "./client.js";
import type { Metrics } from "./descriptors.js";
import type { Options } from "./options.js";
import { pagePlatform } from "./platforms/page.js";

export * from "./common.js";

export class Client<
  Values = Record<string, unknown>,
  Segments = Record<string, string>,
> extends BaseClient<Values, Segments> {
  constructor(metrics: Metrics<Values, Segments>, options: Options<NoInfer<Segments>>) {
    super(metrics, options, pagePlatform);
  }
}
