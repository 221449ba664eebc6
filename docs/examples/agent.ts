// An agent with a shell and terminals: `node agent.ts "Start the dev server, and check that it answers."`
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai-compat"
import { Config, Console, Effect, Layer } from "effect"
import { Chat } from "effect/ai"
import { FetchHttpClient } from "effect/http"
import { layer } from "effect-custody"
import { conversation, toolkit } from "effect-custody/ai"

const agent = Effect.gen(function* () {
  const chat = yield* Chat.fromPrompt(process.argv[2] ?? "List the files here.")
  let response
  do response = yield* chat.generateText({ prompt: [], toolkit })
  while (response.toolCalls.length > 0)
  yield* Console.log(response.text)
})

// This prints each command and each input, and allows it. Ask the user here, or run the jobs in a sandbox.
const tools = conversation({ approve: (approval) => Effect.as(Console.error(approval), true) })
const client = OpenAiClient.layerConfig({ apiUrl: Config.String("API_URL"), apiKey: Config.Redacted("API_KEY") })
const model = OpenAiLanguageModel.layer({ model: process.env.MODEL ?? "gpt-5.2" }).pipe(Layer.provide(client))

await agent.pipe(Effect.provide([tools, model]), Effect.provide([layer(), FetchHttpClient.layer]), Effect.runPromise)
