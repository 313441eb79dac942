import type { Metric } from "../../src/descriptors.js";
import { type Inputs, seededReport, serve } from "../support.js";

await serve<[Metric, Inputs]>(([metric, inputs]) => seededReport(metric, inputs));
