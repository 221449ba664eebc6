import type { TerminalManager } from "../../TerminalManager.ts"
import type { UserControls } from "../../agent/UserControls.ts"
import type { Host } from "./host.ts"

/** What one instance of the plugin shows to its clients. The host makes an instance for each project directory. */
export interface Custody {
  readonly host: Host
  readonly terminals: TerminalManager["Service"]
  readonly controls: UserControls
}
