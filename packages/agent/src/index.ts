// The agent's tools, written once. A host's adapter supplies the services of `host.ts`, and shapes the replies.
export { type Agent, makeAgent } from "./Agent.ts"
export type { Desk } from "./Desk.ts"
export {
  type Allowed,
  type Failure,
  type Input,
  type Launch,
  Permission,
  Progress,
  type Requested,
  Session,
  Waking,
} from "./host.ts"
export { decodeInput, jsonSchemaOf } from "./input.ts"
export { allTools, callAsText, launchIn } from "./plain.ts"
export { ToolError } from "./ToolError.ts"
export { ptyCapture } from "./tools/capture.ts"
export { terminalList } from "./tools/list.ts"
export { terminalRead } from "./tools/read.ts"
export { shell } from "./tools/shell.ts"
export { terminalStart, terminalStop, terminalWait } from "./tools/terminals.ts"
export { between, type Reply, type Tool } from "./tools/tool.ts"
export { terminalWrite } from "./tools/write.ts"
export { brief, labelOf, stateOf } from "./wording.ts"
