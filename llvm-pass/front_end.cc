// The entry point of -fplugin=. It gathers SourceFacts from the syntax tree and adds the passes.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/Mangle.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Support/Path.h>

#include "llvm-pass/call_spelling.h"
#include "llvm-pass/plugin.h"
#include "llvm-pass/source_facts.h"

namespace calltape::llvm_pass {
namespace {

using llvm::dyn_cast;
using llvm::isa;

bool is_ordinary(const clang::FunctionDecl& function, const clang::SourceManager& sources) {
  return !function.isInlined() && !function.isImplicit() && !function.isTemplateInstantiation() &&
         !sources.isInSystemHeader(sources.getExpansionLoc(function.getLocation()));
}

// Sees each definition before code generation does.
class FactGatherer : public clang::ASTConsumer {
 public:
  explicit FactGatherer(clang::CompilerInstance& compiler)
      : compiler_(compiler), sources_(compiler.getSourceManager()) {}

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
    pass_on_facts(context);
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
    // Most inline functions of the headers never become code. A virtual table can use one unseen.
    const auto* method = dyn_cast<clang::CXXMethodDecl>(function);
    if (function->isReferenced() || !function->isInlined() || !function->isCXXClassMember() ||
        method->isVirtual()) {
      note_pointers(*function);
    }
  }

  void note_pointers(const clang::Decl& definition) {
    std::map<SourceFacts::Position, std::vector<std::string>> names;
    for (SpelledCall& call : spell_indirect_calls(definition)) {
      const clang::PresumedLoc place = note_file(call.location);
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
        context, text, clang::StringLiteralKind::Ordinary, /*Pascal=*/false,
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
  return llvm::is_contained({EmitAssembly, EmitBC, EmitLLVM, EmitLLVMOnly, EmitCodeGenOnly, EmitObj},
                            compiler.getFrontendOpts().ProgramAction);
}

class FrontEndAction : public clang::PluginASTAction {
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    if (!generates_code(compiler)) return std::make_unique<clang::ASTConsumer>();
    clang::CodeGenOptions& options = compiler.getCodeGenOpts();
    // Instructions get their lines, and the object file gets no debug sections.
    if (options.getDebugInfo() == llvm::codegenoptions::NoDebugInfo) {
      options.setDebugInfo(llvm::codegenoptions::LocTrackingOnly);
    }
    options.PassBuilderCallbacks.emplace_back(register_passes);
    return std::make_unique<FactGatherer>(compiler);
  }

  bool ParseArgs(const clang::CompilerInstance& compiler,
                 const std::vector<std::string>& arguments) override {
    if (arguments.empty()) return true;
    clang::DiagnosticsEngine& diagnostics = compiler.getDiagnostics();
    diagnostics.Report(diagnostics.getCustomDiagID(
        clang::DiagnosticsEngine::Error,
        "calltape: unknown argument '%0'; options have the form -Xclang -mllvm -Xclang -calltape-KEY=VALUE"))
        << arguments.front();
    return false;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const clang::FrontendPluginRegistry::Add<FrontEndAction> kRegistration("calltape", "trace function calls");

}  // namespace
}  // namespace calltape::llvm_pass
