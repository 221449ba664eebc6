// The same as `once.ts`, with execa.
import { Effect } from "effect"
import { execa } from "execa"

const [method, file = "", ...args] = process.argv.slice(1)
const work = Effect.promise(async () => {
  if (method === "run") await execa(file, args)
  else for await (const _ of execa(file, args, { buffer: false, encoding: "buffer" }));
})
await Effect.runPromise(work)
console.log(process.resourceUsage().maxRSS / 1024)
