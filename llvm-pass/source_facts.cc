#include "llvm-pass/source_facts.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

namespace calltape::llvm_pass {
namespace {

// A fact is a line of tab-separated fields after this.
constexpr llvm::StringLiteral kPrefix = "# calltape fact:\t";

void append_fact(std::string& text, llvm::ArrayRef<std::string> fields) {
  text += kPrefix;
  for (const std::string& field : fields) {
    for (const char character : field) text += character == '\t' || character == '\n' ? ' ' : character;
    text += '\t';
  }
  text.back() = '\n';
}

uint32_t to_number(llvm::StringRef text) {
  uint32_t number = 0;
  return llvm::to_integer(text, number) ? number : 0;
}

void read_fact(llvm::ArrayRef<llvm::StringRef> fields, SourceFacts& facts) {
  const llvm::StringRef kind = fields[0];
  if (kind == "front-end") {
    facts.from_front_end = true;
    facts.own_lines = fields.back() == "own-lines";
  } else if (kind == "file" && fields.size() == 4) {
    facts.files[fields[1].str()] = {fields[2].str(), fields[3] == "system"};
  } else if (kind == "ordinary" && fields.size() == 4) {
    facts.ordinary[fields[1].str()] = {fields[2].str(), to_number(fields[3])};
  } else if (kind == "never-traced" && fields.size() == 2) {
    facts.never_traced.push_back(fields[1].str());
  } else if (kind == "attribute" && fields.size() == 3) {
    facts.attributes.emplace(fields[1].str(), fields[2].str());
  } else if (kind == "signature" && fields.size() == 4) {
    facts.signatures[fields[1].str()] = {fields[2].str(), fields[3].str()};
  } else if (kind == "callee" && fields.size() == 4) {
    facts.callees[fields[1].str()] = {fields[2] == "tail", fields[3] == "values"};
  } else if (kind == "pointers" && fields.size() > 5) {
    facts.pointers.emplace(SourceFacts::Position{fields[1].str(), to_number(fields[2]), to_number(fields[3])},
                           SourceFacts::Pointers{fields[4].str(), {fields.begin() + 5, fields.end()}});
  }
}

auto assembly_lines(const llvm::Module& module) { return llvm::split(module.getModuleInlineAsm(), "\n"); }

}  // namespace

std::string path_key(std::string_view path) {
  llvm::SmallString<128> key(path);
  llvm::sys::path::remove_dots(key);
  return key.str().str();
}

std::string function_key(std::string_view linkage_name, uint32_t line) {
  std::string key(linkage_name);
  // Such a name is its length, `$_` and the number.
  for (size_t at = 0; (at = key.find("$_", at + 1)) != std::string::npos;) {
    if (llvm::isDigit(key[at - 1])) key.replace(at - 1, key[at - 1] - '0' + 1, "$");
  }
  return key == linkage_name ? key : key + ":" + std::to_string(line);
}

std::string to_assembly(const SourceFacts& facts) {
  std::string text;
  append_fact(text, {"front-end", facts.own_lines ? "own-lines" : "-"});
  for (const auto& [key, file] : facts.files) {
    append_fact(text, {"file", key, file.spelling, file.system_header ? "system" : "user"});
  }
  for (const auto& [name, location] : facts.ordinary) {
    append_fact(text, {"ordinary", name, location.file, std::to_string(location.line)});
  }
  for (const std::string& name : facts.never_traced) append_fact(text, {"never-traced", name});
  for (const auto& [name, key] : facts.attributes) append_fact(text, {"attribute", name, key});
  for (const auto& [key, signature] : facts.signatures) {
    if (!signature.encoded.empty())
      append_fact(text, {"signature", key, signature.passing, signature.encoded});
  }
  for (const auto& [name, choice] : facts.callees) {
    append_fact(text,
                {"callee", name, choice.stays_tail_call ? "tail" : "-", choice.values ? "values" : "-"});
  }
  for (const auto& [position, pointers] : facts.pointers) {
    const auto& [file, line, column] = position;
    std::vector<std::string> fields = {"pointers", file, std::to_string(line), std::to_string(column),
                                       pointers.function};
    llvm::append_range(fields, pointers.names);
    append_fact(text, fields);
  }
  return text;
}

SourceFacts read_facts(const llvm::Module& module) {
  SourceFacts facts;
  for (llvm::StringRef line : assembly_lines(module)) {
    if (!line.consume_front(kPrefix)) continue;
    llvm::SmallVector<llvm::StringRef> fields;
    line.split(fields, '\t');
    read_fact(fields, facts);
  }
  return facts;
}

void erase_facts(llvm::Module& module) {
  std::vector<llvm::StringRef> others;
  for (const llvm::StringRef line : assembly_lines(module)) {
    if (!line.starts_with(kPrefix)) others.push_back(line);
  }
  module.setModuleInlineAsm(llvm::join(others, "\n"));
}

const SourceFacts::File& SourceMap::file(const llvm::DIFile* debug_file) {
  const auto [entry, is_new] = known_.try_emplace(debug_file);
  if (is_new) entry->second = look_up(debug_file);
  return entry->second;
}

instrument::SourceLocation SourceMap::location(const llvm::DILocation* debug_location,
                                               const instrument::SourceLocation& fallback) {
  if (debug_location == nullptr || debug_location->getLine() == 0) return fallback;
  return {file(debug_location->getFile()).spelling, debug_location->getLine()};
}

// Debug information splits an absolute path where it leaves the working directory, so a relative file name
// may have been spelled either way.
SourceFacts::File SourceMap::look_up(const llvm::DIFile* debug_file) const {
  if (debug_file == nullptr) return {module_.getSourceFileName()};
  const std::string name = path_key(debug_file->getFilename());
  const std::string whole =
      llvm::sys::path::is_absolute(name) ? name : path_key((debug_file->getDirectory() + "/" + name).str());
  for (const std::string& key : {whole, name}) {
    if (const auto found = facts_.files.find(key); found != facts_.files.end()) return found->second;
  }
  return {name == path_key(module_.getSourceFileName()) ? module_.getSourceFileName() : whole};
}

}  // namespace calltape::llvm_pass
