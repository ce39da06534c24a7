// Counts cycles between visits to `turn`. emulators.py gives the settings on standard input.
import fs from 'node:fs';
import { createRequire } from 'node:module';

const PAINT = 0x5a;
const { folder, segments, stack, blocks, main, turn, io } = JSON.parse(fs.readFileSync(0));
const { Simulator } = createRequire(`${folder}/`)('rp2040js');
const { core, sram, flash } = new Simulator().rp2040;
const ram = (address, length) => sram.subarray(address - 0x20000000, address - 0x20000000 + length);

function runToTurn() {
  let cycles = 0;
  do {
    cycles += core.executeInstruction();
    if (cycles > 1e8) throw new Error('the program never came back');
  } while (core.PC !== (turn & ~1));
  return cycles;
}

for (const [address, hex] of segments) {
  (address < 0x20000000 ? flash : sram).set(Buffer.from(hex, 'hex'), address & 0xffffff);
}
const stackBytes = ram(stack[0], stack[1] - stack[0]).fill(PAINT);
core.SP = stack[1];
core.PC = main & ~1;
runToTurn();

const report = { answers: [], costs: [] };
for (const hex of blocks) {
  const block = ram(io, hex.length / 2);
  block.set(Buffer.from(hex, 'hex'));
  report.costs.push(runToTurn());
  report.answers.push(Buffer.from(block).toString('hex'));
}
report.stackBytes = stackBytes.length - stackBytes.findIndex((byte) => byte !== PAINT);
console.log(JSON.stringify(report));
