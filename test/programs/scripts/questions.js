// A question, and then a menu.
import input from "@inquirer/input"
import select from "@inquirer/select"

const signal = AbortSignal.timeout(50_000)
const name = await input({ message: "Your name?" }, { signal })
const colour = await select({ message: "Pick a colour", choices: ["red", "green", "blue"] }, { signal })
console.log(`${name} likes ${colour}`)
