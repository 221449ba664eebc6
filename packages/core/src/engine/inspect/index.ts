// Questions about running processes that every engine answers in the same way.
export { listeningPorts } from "./ports.ts"
export { wantsInput } from "./wantsInput.ts"
