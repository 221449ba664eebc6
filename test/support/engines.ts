// The engines that run on this machine. `make` is an Effect that needs a scope.
import { makeNodeEngine } from "../../packages/custody/src/engine/node/index.ts"
import { makeSupervisorEngine } from "../../packages/custody/src/engine/supervisor/index.ts"
import { makeWindowsEngine } from "../../packages/custody/src/engine/windows/index.ts"

export const engines = [
  { name: "node", make: makeNodeEngine() },
  ...(process.platform === "linux" ? [{ name: "supervisor", make: makeSupervisorEngine }] : []),
  ...(process.platform === "win32" ? [{ name: "supervisor", make: makeWindowsEngine }] : []),
]
