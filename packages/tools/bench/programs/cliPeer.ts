// What the benchmarks ask of `custody`, written with execa, node-pty and xterm. It takes the same arguments.
import { readFileSync } from "node:fs"
import { onPty, screenOf } from "../plainPty.ts"

const [command, ...args] = process.argv.slice(1)
const argv = args[0] === "-c" ? ["bash", "--norc", ...args] : args.slice(args.indexOf("--") + 1)

if (command === "capture") {
  const scenario = JSON.parse(readFileSync(args[0] ?? "", "utf8"))
  console.log(await screenOf([scenario.executable, ...scenario.args]))
} else if (args[0] === "--pty") await onPty(argv, (data) => process.stdout.write(data))
else await (await import("execa")).execa(argv[0] ?? "", argv.slice(1), { stdio: "inherit" })
