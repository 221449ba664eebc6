// Questions about running processes that every engine answers in the same way.
export { debuggerPorts } from "./debuggers.ts"
export { isolatedPorts, listeningPorts } from "./ports.ts"
export { portWaits } from "./PortWaits.ts"
export { wantsInput } from "./wantsInput.ts"
