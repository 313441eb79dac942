/** What both platforms' entry points export. */

export type { Metrics } from "./descriptors.js";
export type { Options } from "./options.js";
export { HushtallyError } from "./problems.js";
export type { PrivacySpent } from "./state/ledger.js";
export type { Report } from "./state/state.js";
export type { Status } from "./state/status.js";
