// The engines that run on this machine.
import { makeNodeEngine } from "../../packages/core/src/engine/node/index.ts"

export const engines = [{ name: "node", make: makeNodeEngine() }]
