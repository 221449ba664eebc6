// Questions about running processes that every engine answers in the same way.
export { debuggerPorts } from "./debuggers.ts"
export { isolatedPorts, listeningPorts, stillListens } from "./ports.ts"
export { portWaits } from "./PortWaits.ts"
export { type Listeners, listenersNow } from "./sockets.ts"
export { wantsInput } from "./wantsInput.ts"
