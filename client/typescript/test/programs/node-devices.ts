import { Client } from "../../src/node.js";
import { serve } from "../support.js";
import { type Fleet, runDevices } from "./devices.js";

await serve<Fleet>((fleet) => runDevices(Client, fleet));
