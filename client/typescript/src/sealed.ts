/** The entry point for a metrics.toml with [sealing]. Other apps bundle none of it. */

import type { Sealing } from "./options.js";
import { SealedUploader } from "./sealing/uploader.js";

/** Pass it to the client as `sealing`. */
export const sealing: Sealing = (file, endpoint, send) => new SealedUploader(file, endpoint, send);
