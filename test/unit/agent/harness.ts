// The tools in a host that allows everything, and notes what it is asked and told.
import { Effect } from "effect"
import { until } from "../../support/machine.ts"
import { Permission, ToolProgress, AgentSession } from "../../../packages/custody/src/agent/host.ts"
import { allTools } from "../../../packages/custody/src/agent/tools/all.ts"
import { decodeInput } from "../../../packages/custody/src/agent/input.ts"
import { makeAgent } from "../../../packages/custody/src/agent/Agent.ts"

export const makeHost = Effect.fnUntraced(function* (cwd, { onTimeout, ...settings } = {}) {
  const [messages, inputs] = [[], []]
  const wake = (message) => Effect.sync(() => messages.push(message))
  const agent = yield* makeAgent({ outputBytes: 51_200, asks: true, ...settings }, wake)
  const shell = ["/bin/bash", "-c"]
  const permission = {
    command: ({ command, timeout = 0 }) =>
      Effect.succeed({ command, cwd, shell, env: {}, inheritEnv: ["PATH"], secrets: [], timeout, onTimeout }),
    input: (input) => Effect.sync(() => (inputs.push(input), { understood: true, trusted: false })),
  }
  let calls = 0
  /** A session named `a/b` is a subagent of `a`. `after` can make a call fail once its tool has done its work. */
  const as =
    (id, { key, after = Effect.void } = {}) =>
    (name, input = {}) =>
      Effect.suspend(() => {
        const tool = allTools.find((tool) => tool.name === name)
        const handle = (input) => Effect.tap(tool.handle(input), after)
        const [call, oversees] = [`${++calls}`, (other) => Effect.succeed(other.startsWith(`${id}/`))]
        return decodeInput(tool, input).pipe(
          Effect.flatMap((input) => agent.call({ ...tool, handle }, input)),
          Effect.provideService(AgentSession, { id, key: key ?? call, oversees }),
          Effect.provideService(Permission, permission),
          Effect.provideService(ToolProgress, () => Effect.void),
          Effect.match({
            onSuccess: ({ text, notes = [] }) => [text, ...notes].join("\n"),
            onFailure: ({ message }) => `Error: ${message}`,
          }),
        )
      })
  const woken = (count) => until(() => messages.length >= count && messages, `${count} messages`)
  return { controls: agent.controls, messages, inputs, as, call: as("main"), woken }
})
