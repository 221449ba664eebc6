// The one way from a tool to a process: nothing is started or typed that has not passed here.
import { randomUUID } from "node:crypto"
import { Effect } from "effect"
import type { Call, Execute, Host, HostError, ShellInput } from "../host.ts"
import type { Options } from "../options.ts"
import { ToolError } from "../ToolError.ts"
import { type Approved, isBuiltIn, isUnparsed, rehearse } from "./rehearse.ts"
import { restrictsCommands } from "./rules.ts"
import { type Keystrokes, read, show, type Typed } from "./typing.ts"

/** Where input is going. */
export interface Keyboard {
  readonly typed: Typed
  readonly pty: boolean
  readonly cwd: string
}

export class Gate {
  private readonly host: Host
  private readonly shellTool: Execute<ShellInput>
  private readonly typing: Options["typing"]
  private builtIn: boolean | undefined

  constructor(host: Host, shellTool: Execute<ShellInput>, typing: Options["typing"]) {
    this.host = host
    this.shellTool = shellTool
    this.typing = typing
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

  /** Checks each line of the input as a command, and gives what the terminal will hold once it has been sent. */
  input({ typed, pty, cwd }: Keyboard, keystrokes: Keystrokes, outer: Call): Effect.Effect<Typed, HostError> {
    return Effect.gen({ self: this }, function* () {
      // Under the call's own id, the host's dialog would show the call's `command` in place of what is being typed.
      const call = { ...outer, id: `${outer.id}-input-${randomUUID()}` }
      const { lines, after, certain } = read(typed, keystrokes, pty)
      const judged = (yield* Effect.forEach(lines, (line) => this.line(line, cwd, call))).every(Boolean)
      const doubtful = !certain || !judged
      if (doubtful && this.typing === "strict") {
        const message =
          "Permission denied: this terminal's input cannot be read as whole shell commands. Send complete lines " +
          "with no editing keys, to a new terminal if need be."
        return yield* new ToolError({ message })
      }
      if (this.typing === "ask" || (doubtful && (yield* this.isRestricted(call)))) {
        yield* this.ask(show(typed, keystrokes), call)
      }
      return { line: after.line, certain: after.certain && judged }
    })
  }

  /**
   * Says whether the rules had their say. Not so if the host cannot parse the line or finds no command in it, or if a
   * hook rewrote it: they then judged something other than what is typed.
   */
  private line(command: string, workdir: string, call: Call): Effect.Effect<boolean, HostError> {
    return Effect.gen({ self: this }, function* () {
      let judged = false
      yield* this.host.permission.hook("evaluate", ({ action, source }) =>
        Effect.sync(() => (judged ||= action === "shell" && source?.id === call.id)),
      )
      const approved = yield* Effect.catchIf(
        this.command({ command, workdir }, call),
        isUnparsed,
        () => Effect.undefined,
      )
      return judged && approved?.command === command
    }).pipe(Effect.scoped)
  }

  private isRestricted({ agent, sessionID }: Call): Effect.Effect<boolean> {
    return Effect.zipWith(
      this.host.agent.get({ agentID: agent }),
      this.host.session.get({ sessionID }),
      ({ data }, { permissions = [] }) => restrictsCommands([...data.permissions, ...permissions]),
    ).pipe(Effect.orElseSucceed(() => true))
  }

  /** Asks even where a rule allows. A deny rule still refuses, and the answer cannot be saved. */
  private ask(input: string, { sessionID, agent, messageID, id }: Call): Effect.Effect<void, HostError> {
    const { permission } = this.host
    const insist = permission.hook("evaluate", (question) =>
      Effect.sync(() => {
        if (question.source?.id !== id || question.effect === "deny") return
        question.effect = "ask"
        question.message = "The agent wants to type this into a running program, which may run it as a command."
      }),
    )
    const source = { type: "tool", messageID, id } as const
    const question = permission.assert({ sessionID, agent, action: "shell", resources: [input], source })
    return Effect.scoped(Effect.andThen(insist, question))
  }
}
