-- Text processing, objects, closures, sorting and compiling. Takes a number of rounds.
-- It raises no errors and uses no coroutines, since not every tracer survives a longjmp.

local seed = 1
local function random(limit)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return (seed >> 8) % limit + 1
end

local function access_log(lines)
  local paths = {"/", "/login", "/cart", "/search?q=lua", "/static/app.js", "/api/v1/items"}
  local log = {}
  for i = 1, lines do
    log[i] = string.format('10.0.%d.%d "GET %s" %d %d', random(8), random(60), paths[random(#paths)],
                           random(10) == 1 and 404 or 200, random(50000))
  end
  return table.concat(log, "\n")
end

local function busiest_client(log)
  local bytes, clients = {}, {}
  for client, status, size in log:gmatch('([%d.]+) "GET [^"]*" (%d+) (%d+)') do
    if not bytes[client] then table.insert(clients, client) end
    bytes[client] = (bytes[client] or 0) + (status == "200" and tonumber(size) or 0)
  end
  table.sort(clients, function(a, b) return bytes[a] > bytes[b] or bytes[a] == bytes[b] and a < b end)
  return clients[1], #log:gsub("%d+%.%d+%.", string.reverse):upper()
end

local Vector = {}
Vector.__index = Vector
local function vector(x, y) return setmetatable({x = x, y = y}, Vector) end
Vector.__add = function(a, b) return vector(a.x + b.x, a.y + b.y) end
Vector.__mul = function(a, factor) return vector(a.x * factor, a.y * factor) end
function Vector:length() return math.sqrt(self.x ^ 2 + self.y ^ 2) end

local function orbit(steps)
  local position, velocity = vector(1, 0), vector(0, 1)
  for _ = 1, steps do
    velocity = velocity + position * (-0.001 / position:length() ^ 3)
    position = position + velocity * 0.001
  end
  return ("%.4f"):format(position:length())
end

local function insert(node, key)
  if not node then return {key = key} end
  local side = key < node.key and "left" or "right"
  node[side] = insert(node[side], key)
  return node
end

local function each(node, visit)
  if not node then return end
  each(node.left, visit)
  visit(node.key)
  return each(node.right, visit)
end

local function tree_checksum(size)
  local root, sum = false, 0
  for _ = 1, size do root = insert(root, random(1000000)) end
  each(root, function(key) sum = (sum * 31 + key) % 1000003 end)
  return sum
end

local function formula(depth)
  if depth == 0 then return random(2) == 1 and "x" or tostring(random(9)) end
  return "(" .. formula(depth - 1) .. ({" + ", " - ", " ~ "})[random(3)] .. formula(depth - 1) .. ")"
end

local function spreadsheet(cells)
  local total = 0
  for x = 1, cells do total = total + load("local x = ...; return " .. formula(4))(x) end
  return total
end

for _ = 1, tonumber(arg[1]) do
  print(busiest_client(access_log(2500)))
  print(orbit(9000), tree_checksum(7000), spreadsheet(400))
end
