// SPDX-License-Identifier: MIT
// perfetto.js UI_FOLDER... -- TRACE SQL...: prints the one number that each query gives, by the
// trace processor that is built into Perfetto's web interface.
'use strict';
const fs = require('fs');
const vm = require('vm');

const folder = process.argv[2];
const [trace, ...queries] = process.argv.slice(process.argv.indexOf('--') + 1);

// Numbers from Perfetto's trace_processor.proto.
const STREAM = { message: 1 };
const RPC = { sequence: 1, request: 2, traceData: 101, queryArgs: 103, appended: 201, queried: 203 };
const METHOD = { append: 1, finalize: 2, query: 3 };
const RESULT = { error: 2, batch: 3 };
const BATCH = { numbers: 2 };
const SQL = 1;

function varint(value) {
  return value < 128 ? [value] : [value % 128 + 128, ...varint(Math.floor(value / 128))];
}

function encode(...fields) {
  return Buffer.concat(fields.flatMap(([number, value]) => Buffer.isBuffer(value) ?
    [Buffer.from([...varint(number * 8 + 2), ...varint(value.length)]), value] :
    [Buffer.from([...varint(number * 8), ...varint(value)])]));
}

function readVarint(cursor) {
  const byte = cursor.bytes[cursor.at++];
  return byte < 128 ? byte : byte - 128 + 128 * readVarint(cursor);
}

// The nested messages or strings that a path of field numbers leads to.
function select(bytes, number, ...deeper) {
  const found = [];
  for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length;) {
    const tag = readVarint(cursor);
    const size = readVarint(cursor);
    if (tag % 8 !== 2) continue;
    if (tag >> 3 === number) found.push(bytes.subarray(cursor.at, cursor.at + size));
    cursor.at += size;
  }
  return deeper.length ? found.flatMap(inner => select(inner, ...deeper)) : found;
}

// As much of a web worker as the engine uses.
const worker = {
  console, performance, setTimeout, TextDecoder, TextEncoder, Uint8Array,
  crypto: require('crypto').webcrypto,
  location: { href: '' },
  importScripts() {},
  XMLHttpRequest: class {
    open(method, name) {
      this.response = Uint8Array.from(fs.readFileSync(`${folder}/${name}`)).buffer;
    }
    send() {}
  },
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(`${folder}/engine_bundle.js`, 'utf8'), worker);

const received = [];
const port = { postMessage: bytes => received.push(Buffer.from(bytes)) };
let sequence = 0;

function request(method, ...fields) {
  const message = encode([RPC.sequence, sequence++], [RPC.request, method], ...fields);
  port.onmessage({ data: Uint8Array.from(encode([STREAM.message, message])) });
  const reply = Buffer.concat(received.splice(0));
  for (const result of [RPC.appended, RPC.queried])
    for (const error of select(reply, STREAM.message, result, RESULT.error))
      if (error.length) throw new Error(error.toString());
  return reply;
}

// This runs once the engine has started, when nothing else is left to do.
process.once('beforeExit', () => {
  worker.onmessage({ data: port });
  request(METHOD.append, [RPC.traceData, fs.readFileSync(trace)]);
  request(METHOD.finalize);
  for (const sql of queries) {
    const reply = request(METHOD.query, [RPC.queryArgs, encode([SQL, Buffer.from(sql)])]);
    const [bytes] = select(reply, STREAM.message, RPC.queried, RESULT.batch, BATCH.numbers);
    console.log(readVarint({ bytes, at: 0 }));
  }
});
