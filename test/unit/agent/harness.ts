// The tools in a host that allows everything, and notes what it is asked and told.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { it } from "@effect/vitest"
import { Effect } from "effect"
import { until } from "../../support/machine.ts"
import { servicesOn, withServices } from "../../support/services.ts"
import { launchIn } from "../../../packages/custody/src/agent/launch.ts"
import { Permission, ToolProgress, AgentSession } from "../../../packages/custody/src/agent/host.ts"
import { allTools } from "../../../packages/custody/src/agent/tools/all.ts"
import { decodeInput } from "../../../packages/custody/src/agent/input.ts"
import { wholeTextOf } from "../../../packages/custody/src/agent/Reply.ts"
import { makeAgent } from "../../../packages/custody/src/agent/Agent.ts"

export const makeHost = Effect.fnUntraced(function* (cwd, { onTimeout, ...settings } = {}) {
  const [messages, inputs] = [[], []]
  const wake = (message) => Effect.sync(() => messages.push(message))
  const agent = yield* makeAgent({ outputBytes: 51_200, asks: true, directory: cwd, ...settings }, wake)
  const permission = {
    command: (requested) =>
      Effect.map(launchIn(cwd, requested), (launch) => ({ ...launch, inheritEnv: ["PATH"], onTimeout })),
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
            onSuccess: wholeTextOf,
            onFailure: ({ message }) => `Error: ${message}`,
          }),
        )
      })
  const woken = (count) => until(() => messages.length >= count && messages, `${count} messages`)
  return { controls: agent.controls, messages, inputs, as, call: as("main"), woken }
})

/** A test that gets the services, such a host, and vitest's context. */
export const test = (name, body, { layer, ...settings } = {}) =>
  it.live(name, (context) =>
    withServices(servicesOn({ grace: 100, ...layer }), function* (services) {
      const touch = (file) => writeFileSync(join(services.folder, file), "")
      yield* body({ ...services, ...(yield* makeHost(services.folder, settings)), touch, context })
    }),
  )
