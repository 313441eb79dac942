/** The entry point for Node, and Electron's main process. */

import { BaseClient } from "./client.js";
import type { Metrics } from "./descriptors.js";
import type { Options } from "./options.js";
import { processPlatform } from "./platforms/process.js";

export * from "./common.js";

export class Client<
  Values = Record<string, unknown>,
  Segments = Record<string, string>,
> extends BaseClient<Values, Segments> {
  constructor(metrics: Metrics<Values, Segments>, options: Options<NoInfer<Segments>>) {
    super(metrics, options, processPlatform);
  }
}
