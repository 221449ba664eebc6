import { ptyCapture } from "./capture.ts"
import { terminalList } from "./list.ts"
import { terminalRead } from "./read.ts"
import { shell } from "./shell.ts"
import { terminalStart, terminalStartInSession, terminalStop, terminalWait } from "./terminals.ts"
import type { Tool } from "./tool.ts"
import { terminalWrite } from "./write.ts"

/** Their inputs differ. That is safe, since each is only given what its own schema has decoded. */
export const terminalTools = [
  terminalStart,
  terminalRead,
  terminalWrite,
  terminalWait,
  terminalList,
  terminalStop,
  ptyCapture,
] as ReadonlyArray<Tool<unknown>>

/** For a host that has no shell of its own. */
export const allTools = [shell, terminalStartInSession, ...terminalTools.slice(1)] as ReadonlyArray<Tool<unknown>>
