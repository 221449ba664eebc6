// The host's own check of a command.
import { Effect } from "effect"
import { ToolError } from "../../../agent/ToolError.ts"
import type { Call, Execute, Host, HostError, ShellInput } from "../host.ts"
import { type Approved, isBuiltIn, rehearse } from "./rehearse.ts"

export class Gate {
  private readonly host: Host
  private readonly shellTool: Execute<ShellInput>
  private builtIn: boolean | undefined

  constructor(host: Host, shellTool: Execute<ShellInput>) {
    this.host = host
    this.shellTool = shellTool
  }

  /** False if a plugin before this one has replaced `shell`, which takes the host's check out of reach. */
  isUsable(call: Call): Effect.Effect<boolean> {
    return Effect.gen({ self: this }, function* () {
      this.builtIn ??= yield* isBuiltIn(this.host, this.shellTool, call)
      return this.builtIn === true
    })
  }

  /** Gives what the built-in `shell` would have spawned for this input, or fails as it would have. */
  command(input: ShellInput, call: Call): Effect.Effect<Approved, HostError> {
    return Effect.gen({ self: this }, function* () {
      if (!(yield* this.isUsable(call))) {
        const message =
          "Another plugin has replaced the shell tool, so this command's permissions cannot be checked. " +
          "Use shell, or ask the user to list effect-custody first in plugins."
        return yield* new ToolError({ message })
      }
      return yield* rehearse(this.host, this.shellTool, input, call)
    })
  }
}
