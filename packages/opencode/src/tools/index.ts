import { Effect, type Scope } from "effect"
import type { Calls } from "../Calls.ts"
import type { Custody } from "../Custody.ts"
import type { Execute } from "../host.ts"
import { Gate } from "../permission/Gate.ts"
import { ptyCapture } from "./capture.ts"
import { shell } from "./shell.ts"
import { terminalList, terminalRead, terminalStart, terminalStop, terminalWait } from "./terminals.ts"
import type { Definition, Handler } from "./tool.ts"
import { terminalWrite } from "./write.ts"

/** Takes `shell` into custody, and adds the other tools. Where the user has removed `shell`, there are none. */
export const registerTools = (custody: Custody, calls: Calls): Effect.Effect<unknown, never, Scope.Scope> =>
  custody.host.tool.transform((tools) => {
    const original = tools.get("shell")?.execute
    if (original === undefined) return
    const gate = new Gate(custody.host, original, custody.options.typing)
    const executing =
      <Input>(handle: Handler<Input>): Execute<Input> =>
      (input, call) =>
        calls.run(call, handle(input, { ...custody, gate, call }))

    tools.update("shell", (tool) => {
      // Another plugin's `shell` may be a sandbox, and must not be bypassed.
      tool.execute = (input, call) =>
        Effect.flatMap(gate.isUsable(call), (usable) => (usable ? executing(shell) : original)(input, call))
    })

    // With `permission`, an agent that may not use `shell` does not see these tools either.
    const add = <Input>({ handle, ...tool }: Definition<Input>): void =>
      tools.add({ ...tool, execute: executing(handle), options: { codemode: false, permission: "shell" } })
    add(terminalStart)
    add(terminalRead)
    add(terminalWrite)
    add(terminalWait)
    add(terminalList)
    add(terminalStop)
    add(ptyCapture)
  })
