// The entry point of -fplugin=. It gathers SourceFacts from the syntax tree and adds the passes.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclFriend.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/Mangle.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Support/Path.h>

#include "llvm-pass/call_spelling.h"
#include "llvm-pass/plugin.h"
#include "llvm-pass/signatures.h"
#include "llvm-pass/source_facts.h"

namespace calltape::llvm_pass {
namespace {

using llvm::dyn_cast;
using llvm::isa;

bool is_ordinary(const clang::FunctionDecl& function, const clang::SourceManager& sources) {
  return !function.isInlined() && !function.isImplicit() && !function.isTemplateInstantiation() &&
         !sources.isInSystemHeader(sources.getExpansionLoc(function.getLocation()));
}

std::vector<std::string> rule_attributes(const clang::FunctionDecl& function) {
  std::vector<std::string> keys;
  for (const auto* annotation : function.getMostRecentDecl()->specific_attrs<clang::AnnotateAttr>()) {
    if (llvm::StringRef key = annotation->getAnnotation(); key.consume_front(kAnnotationPrefix))
      keys.push_back(key.str());
  }
  return keys;
}

// Visits every function that a declaration holds: also instances of templates, lambdas and local classes'
// methods.
void for_each_function(const clang::Decl& declaration,
                       llvm::function_ref<void(const clang::FunctionDecl&)> visit) {
  if (const auto* function = dyn_cast<clang::FunctionTemplateDecl>(&declaration)) {
    if (!function->isCanonicalDecl()) return;
    for (const clang::Decl* instance : function->specializations()) for_each_function(*instance, visit);
  } else if (const auto* type = dyn_cast<clang::ClassTemplateDecl>(&declaration)) {
    if (!type->isCanonicalDecl()) return;
    for (const clang::Decl* instance : type->specializations()) for_each_function(*instance, visit);
  } else if (const auto* befriended = dyn_cast<clang::FriendDecl>(&declaration)) {
    const clang::NamedDecl* inner = befriended->getFriendDecl();
    if (inner != nullptr && inner->getAsFunction() != nullptr) for_each_function(*inner, visit);
  } else if (const auto* scope = dyn_cast<clang::DeclContext>(&declaration);
             scope != nullptr && !scope->isDependentContext()) {
    if (const auto* plain = dyn_cast<clang::FunctionDecl>(&declaration)) visit(*plain);
    for (const clang::Decl* inner : scope->decls()) for_each_function(*inner, visit);
  }
}

// Lists the rules files in the output of -MD and the like, as __has_include would.
void add_dependencies(clang::CompilerInstance& compiler) {
  clang::PPCallbacks* listeners = compiler.getPreprocessor().getPPCallbacks();
  if (listeners == nullptr) return;
  for (const std::string& path : selection().files()) {
    listeners->HasInclude({}, path, /*IsAngled=*/false, compiler.getFileManager().getOptionalFileRef(path),
                          clang::SrcMgr::C_User);
  }
}

// Sees each definition before code generation does.
class FactGatherer : public clang::ASTConsumer {
 public:
  FactGatherer(clang::CompilerInstance& compiler, bool own_lines)
      : compiler_(compiler), sources_(compiler.getSourceManager()) {
    facts_.own_lines = own_lines;
  }

  // Also gets template instantiations, and the definitions that are read from a precompiled header.
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (const clang::Decl* declaration : group) collect(*declaration);
    return true;
  }

  void HandleInlineFunctionDefinition(clang::FunctionDecl* function) override { collect(*function); }

  // A class has no definitions to show for its implicit members, which are placed in its file.
  void HandleTagDeclDefinition(clang::TagDecl* type) override { note_file(type->getLocation()); }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (compiler_.getDiagnostics().hasErrorOccurred()) return;
    mangler_.reset(context.createMangleContext());
    // Reading a body from a precompiled header can add definitions.
    for (size_t done = 0; done != definitions_.size();) describe(*definitions_[done++]);
    if (selection().has("calls") || selection().has("values") ||
        context.Idents.get("CALLTAPE_VALUES").hadMacroDefinition()) {
      for_each_function(*context.getTranslationUnitDecl(),
                        [this](const auto& function) { apply_rules(function); });
    }
    pass_on_facts(context);
    add_dependencies(compiler_);
  }

 private:
  void collect(const clang::Decl& declaration) {
    if (isa<clang::NamespaceDecl, clang::LinkageSpecDecl, clang::ExportDecl>(declaration)) {
      for (const clang::Decl* inner : llvm::cast<clang::DeclContext>(declaration).decls()) collect(*inner);
    } else if (isa<clang::FunctionDecl, clang::VarDecl>(declaration) && !declaration.isTemplated()) {
      definitions_.insert(&declaration);
    }
  }

  void describe(const clang::Decl& definition) {
    const auto* function = dyn_cast<clang::FunctionDecl>(&definition);
    if (function == nullptr) {
      if (llvm::cast<clang::VarDecl>(definition).hasInit()) note_file(definition.getLocation());
      note_pointers(definition);
      return;
    }
    if (!function->doesThisDeclarationHaveABody()) return;
    const clang::PresumedLoc place = note_file(function->getLocation());
    if (function->hasAttr<clang::NoInstrumentFunctionAttr>()) {
      llvm::append_range(facts_.never_traced, linkage_names(*function));
    } else if (place.isValid() && is_ordinary(*function, sources_)) {
      for (const std::string& name : linkage_names(*function)) {
        facts_.ordinary[name] = {spelling(place), place.getLine()};
      }
    }
    if (isa<clang::CXXConstructorDecl, clang::CXXDestructorDecl>(function)) note_attributes(*function);
    // Most inline functions of the headers never become code. A virtual table can use one unseen.
    const auto* method = dyn_cast<clang::CXXMethodDecl>(function);
    if (function->isReferenced() || !function->isInlined() || !function->isCXXClassMember() ||
        method->isVirtual()) {
      note_pointers(*function);
    }
  }

  void note_attributes(const clang::FunctionDecl& function) {
    for (const std::string& key : rule_attributes(function)) {
      for (const std::string& name : linkage_names(function)) facts_.attributes.emplace(name, key);
    }
  }

  // Notes what `calls` and `values` need to know of a function.
  void apply_rules(const clang::FunctionDecl& declaration) {
    const clang::FunctionDecl* definition = declaration.getDefinition();
    const clang::FunctionDecl& function =
        definition != nullptr ? *definition : *declaration.getMostRecentDecl();
    const clang::PresumedLoc place = sources_.getPresumedLoc(function.getLocation());
    const bool may_become_code =
        function.isUsed() || (definition != nullptr && !function.isDeleted() &&
                              !(function.isInlined() && function.isCXXClassMember()));
    if (!may_become_code || place.isInvalid()) return;

    const std::string file = spelling(place);
    const std::vector<std::string> names = linkage_names(function);
    const bool library = sources_.isInSystemHeader(sources_.getExpansionLoc(function.getLocation()));
    const instrument::FunctionFacts facts{names.front(), file, false, library, rule_attributes(function)};
    const std::optional<instrument::CalleeChoice> choice = selection().choice(facts);
    const bool wants_values = definition != nullptr ? selection().wants_values(facts)
                                                    : choice && choice->values && function.hasPrototype();
    for (const std::string& name : names) {
      if (choice) facts_.callees[name] = *choice;
      if (wants_values) note_signature(function, function_key(name, place.getLine()), name == names.front());
    }
  }

  void note_signature(const clang::FunctionDecl& function, const std::string& key, bool is_base_variant) {
    SourceFacts::Signature signature = describe_signature(function);
    if (is_base_variant && isa<clang::CXXConstructorDecl, clang::CXXDestructorDecl>(function) &&
        llvm::cast<clang::CXXMethodDecl>(function).getParent()->getNumVBases() != 0) {
      signature.passing.insert(1, 1, static_cast<char>(Passing::kNotInSource));
    }
    SourceFacts::Signature& known = facts_.signatures.try_emplace(key, signature).first->second;
    if (known.encoded != signature.encoded && llvm::is_contained(key, '$')) known.encoded.clear();
  }

  void note_pointers(const clang::Decl& definition) {
    std::map<SourceFacts::Position, std::vector<std::string>> names;
    for (SpelledCall& call : spell_indirect_calls(definition)) {
      const clang::PresumedLoc place = note_file(line_location(compiler_, call.location));
      if (place.isInvalid()) continue;
      const uint32_t column = compiler_.getCodeGenOpts().DebugColumnInfo ? place.getColumn() : 0;
      names[{path_key(spelling(place)), place.getLine(), column}].push_back(std::move(call.pointer));
    }
    if (names.empty()) return;
    const auto* function = dyn_cast<clang::FunctionDecl>(&definition);
    const std::string owner = function != nullptr ? linkage_names(*function).front() : "";
    for (auto& [position, list] : names) {
      facts_.pointers.emplace(position, SourceFacts::Pointers{owner, std::move(list)});
    }
  }

  clang::PresumedLoc note_file(clang::SourceLocation location) {
    const clang::PresumedLoc place = sources_.getPresumedLoc(location);
    if (place.isValid() && seen_files_.insert(place.getFilename()).second) {
      const std::string path = spelling(place);
      facts_.files[path_key(path)] = {path, sources_.isInSystemHeader(sources_.getExpansionLoc(location))};
    }
    return place;
  }

  // Follows -ffile-prefix-map, as debug locations do.
  [[nodiscard]] std::string spelling(const clang::PresumedLoc& place) const {
    llvm::SmallString<128> path(place.getFilename());
    for (const auto& [from, to] : llvm::reverse(compiler_.getCodeGenOpts().DebugPrefixMap)) {
      if (llvm::sys::path::replace_path_prefix(path, from, to)) return path.str().str();
    }
    // Clang makes `./a.h` of a header beside `a.c`, where the user and GCC say `a.h`.
    const bool included = place.getIncludeLoc().isValid();
    const llvm::StringRef main_file = compiler_.getFrontendOpts().Inputs.front().getFile();
    return (included && !main_file.starts_with("./") ? llvm::sys::path::remove_leading_dotslash(path)
                                                     : path.str())
        .str();
  }

  // The variant that holds the body comes first.
  std::vector<std::string> linkage_names(const clang::FunctionDecl& function) {
    if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(&function)) {
      return {mangle({constructor, clang::Ctor_Base}), mangle({constructor, clang::Ctor_Complete})};
    }
    if (const auto* destructor = dyn_cast<clang::CXXDestructorDecl>(&function)) {
      return {mangle({destructor, clang::Dtor_Base}), mangle({destructor, clang::Dtor_Complete}),
              mangle({destructor, clang::Dtor_Deleting})};
    }
    if (!mangler_->shouldMangleDeclName(&function)) return {function.getNameAsString()};
    return {mangle(&function)};
  }

  std::string mangle(clang::GlobalDecl declaration) {
    std::string name;
    llvm::raw_string_ostream stream(name);
    mangler_->mangleName(declaration, stream);
    return llvm::StringRef(name).ltrim('\1').str();
  }

  void pass_on_facts(clang::ASTContext& context) {
    const std::string text = to_assembly(facts_);
    auto* literal = clang::StringLiteral::Create(
        context, text, /*Kind=*/{}, /*Pascal=*/false,
        context.getStringLiteralArrayType(context.CharTy, text.size()), clang::SourceLocation());
    auto* assembly =
        clang::FileScopeAsmDecl::Create(context, context.getTranslationUnitDecl(), literal, {}, {});
    compiler_.getASTConsumer().HandleTopLevelDecl(clang::DeclGroupRef(assembly));
  }

  clang::CompilerInstance& compiler_;
  const clang::SourceManager& sources_;
  std::unique_ptr<clang::MangleContext> mangler_;
  llvm::SetVector<const clang::Decl*> definitions_;
  llvm::DenseSet<const char*> seen_files_;
  SourceFacts facts_;
};

bool generates_code(const clang::CompilerInstance& compiler) {
  using namespace clang::frontend;
  return llvm::is_contained(
      std::array{EmitAssembly, EmitBC, EmitLLVM, EmitLLVMOnly, EmitCodeGenOnly, EmitObj},
      compiler.getFrontendOpts().ProgramAction);
}

void report(const clang::CompilerInstance& compiler, const std::string& problem) {
  clang::DiagnosticsEngine& diagnostics = compiler.getDiagnostics();
  diagnostics.Report(diagnostics.getCustomDiagID(clang::DiagnosticsEngine::Error, "calltape: %0")) << problem;
}

class FrontEndAction : public clang::PluginASTAction {
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    if (!generates_code(compiler)) return std::make_unique<clang::ASTConsumer>();
    clang::CodeGenOptions& options = compiler.getCodeGenOpts();
    const bool own_lines = options.getDebugInfo() == llvm::codegenoptions::NoDebugInfo;
    if (own_lines && !track_lines(options)) {
      report(compiler,
             "this version of Clang gives the plugin no lines without -g or -Rpass-analysis=calltape");
    }
    add_pass_registrar(options, register_passes);
    return std::make_unique<FactGatherer>(compiler, own_lines);
  }

  bool ParseArgs(const clang::CompilerInstance& compiler,
                 const std::vector<std::string>& arguments) override {
    if (arguments.empty()) return true;
    report(compiler, "unknown argument '" + arguments.front() +
                         "'; options have the form -Xclang -mllvm -Xclang -calltape-KEY=VALUE");
    return false;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const clang::FrontendPluginRegistry::Add<FrontEndAction> kRegistration("calltape", "trace function calls");

}  // namespace
}  // namespace calltape::llvm_pass
