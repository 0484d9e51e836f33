#include "llvm-pass/call_spelling.h"

#include <clang/AST/ExprCXX.h>

namespace calltape::llvm_pass {
namespace {

using llvm::dyn_cast;
using llvm::isa;

// With its classes and namespaces, but without template arguments.
std::string method_name(const clang::CXXMethodDecl& method) {
  std::string name = method.getNameAsString();
  for (const clang::DeclContext* scope = method.getParent(); scope != nullptr; scope = scope->getParent()) {
    const auto* named = dyn_cast<clang::NamedDecl>(scope);
    if (named != nullptr && !named->getDeclName().isEmpty()) name.insert(0, named->getNameAsString() + "::");
  }
  return name;
}

const clang::Expr* without_wrappers(const clang::Expr* expression) {
  for (const clang::Expr* outer = nullptr; outer != expression;) {
    outer = expression;
    expression = expression->IgnoreParenCasts()->IgnoreImplicit();
  }
  return expression;
}

std::string spell(const clang::Expr* expression);

// For the left side of `[]`, `.` or `->`.
std::string as_operand(const std::string& text) { return text.starts_with('*') ? "(" + text + ")" : text; }

std::string spell_element(const clang::Expr* array) { return as_operand(spell(array)) + "[]"; }

std::string spell_target(const clang::Expr* pointer, clang::QualType target) {
  const std::string text = spell(pointer);
  const bool is_element = isa<clang::BinaryOperator>(without_wrappers(pointer)) && text.ends_with("[]");
  return target->isFunctionType() || is_element ? text : "*" + text;
}

std::string spell_member(const clang::MemberExpr& member) {
  std::string name = member.getMemberDecl()->getNameAsString();
  // The way to a field of an anonymous struct or union has steps that the source does not show.
  const clang::MemberExpr* access = &member;
  while (const auto* inner = dyn_cast<clang::MemberExpr>(without_wrappers(access->getBase()))) {
    if (!inner->getMemberDecl()->getDeclName().isEmpty()) break;
    access = inner;
  }
  const clang::Expr* base = without_wrappers(access->getBase());
  if (base->isImplicitCXXThis()) return name;
  const std::string object = spell(base);
  if (object.empty()) return name;
  if (!access->isArrow() && object.starts_with('*')) return as_operand(object.substr(1)) + "->" + name;
  return as_operand(object) + (access->isArrow() ? "->" : ".") + name;
}

std::string spell_call(const clang::CallExpr& call) {
  if (const auto* overloaded = dyn_cast<clang::CXXOperatorCallExpr>(&call)) {
    if (overloaded->getOperator() == clang::OO_Subscript) return spell_element(call.getArg(0));
    if (overloaded->getOperator() == clang::OO_Star) return spell_target(call.getArg(0), call.getType());
    return spell(call.getArg(0)) + (overloaded->getOperator() == clang::OO_Call ? "()" : "");
  }
  if (const auto* method_call = dyn_cast<clang::CXXMemberCallExpr>(&call);
      method_call != nullptr && llvm::isa_and_nonnull<clang::CXXConversionDecl>(call.getCalleeDecl())) {
    return spell(method_call->getImplicitObjectArgument());
  }
  return spell(call.getCallee()) + "()";
}

std::string spell_binary(const clang::BinaryOperator& binary) {
  if (binary.isPtrMemOp() || binary.isCommaOp()) return spell(binary.getRHS());
  if (binary.isAdditiveOp() && binary.getType()->isPointerType()) {
    return spell_element(binary.getLHS()->getType()->isPointerType() ? binary.getLHS() : binary.getRHS());
  }
  return spell(binary.getLHS());
}

// Leaves out what does not say which pointer is meant: casts, `&`, indices and arguments.
std::string spell(const clang::Expr* expression) {
  expression = without_wrappers(expression);
  if (const auto* reference = dyn_cast<clang::DeclRefExpr>(expression)) {
    return reference->getDecl()->getNameAsString();
  }
  if (const auto* member = dyn_cast<clang::MemberExpr>(expression)) return spell_member(*member);
  if (const auto* element = dyn_cast<clang::ArraySubscriptExpr>(expression)) {
    return spell_element(element->getBase());
  }
  if (const auto* unary = dyn_cast<clang::UnaryOperator>(expression)) {
    return unary->getOpcode() == clang::UO_Deref ? spell_target(unary->getSubExpr(), unary->getType())
                                                 : spell(unary->getSubExpr());
  }
  if (const auto* binary = dyn_cast<clang::BinaryOperator>(expression)) return spell_binary(*binary);
  if (const auto* call = dyn_cast<clang::CallExpr>(expression)) return spell_call(*call);
  if (const auto* choice = dyn_cast<clang::ConditionalOperator>(expression)) {
    return spell(choice->getTrueExpr()) + " or " + spell(choice->getFalseExpr());
  }
  return isa<clang::CXXThisExpr>(expression) ? "this" : "";
}

// The method that a call looks up in a virtual table, if it does.
const clang::CXXMethodDecl* virtual_method(const clang::CallExpr& call) {
  const auto* method = llvm::dyn_cast_or_null<clang::CXXMethodDecl>(call.getCalleeDecl());
  if (method == nullptr || !method->isVirtual()) return nullptr;
  const auto* member = dyn_cast<clang::MemberExpr>(call.getCallee()->IgnoreParens());
  if (member != nullptr && member->hasQualifier()) return nullptr;
  const clang::Expr* object = member != nullptr ? member->getBase() : call.getArg(0);
  return method->getDevirtualizedMethod(object, /*IsAppleKext=*/false) == nullptr ? method : nullptr;
}

const clang::CXXMethodDecl* virtual_destructor(const clang::CXXDeleteExpr& deletion) {
  const clang::QualType type = deletion.getDestroyedType();
  const clang::CXXRecordDecl* record = type.isNull() ? nullptr : type->getAsCXXRecordDecl();
  if (deletion.isArrayForm() || record == nullptr || !record->hasDefinition()) return nullptr;
  const clang::CXXDestructorDecl* destructor = record->getDestructor();
  return destructor != nullptr && destructor->isVirtual() ? destructor : nullptr;
}

void note_call(const clang::Stmt& statement, std::vector<SpelledCall>& calls) {
  if (const auto* deletion = dyn_cast<clang::CXXDeleteExpr>(&statement)) {
    if (const clang::CXXMethodDecl* destructor = virtual_destructor(*deletion)) {
      calls.push_back({deletion->getExprLoc(), method_name(*destructor)});
    }
  }
  const auto* call = dyn_cast<clang::CallExpr>(&statement);
  if (call == nullptr || call->isInstantiationDependent()) return;
  if (const clang::CXXMethodDecl* method = virtual_method(*call)) {
    calls.push_back({call->getExprLoc(), method_name(*method)});
  } else if (call->getDirectCallee() == nullptr &&
             !isa<clang::CXXPseudoDestructorExpr>(call->getCallee()->IgnoreParens())) {
    calls.push_back({call->getExprLoc(), spell(call->getCallee())});
  }
}

// The parts of a statement that become code, in the order of that code. Some may be null.
llvm::SmallVector<const clang::Stmt*> emitted_parts(const clang::Stmt& statement) {
  if (isa<clang::UnaryExprOrTypeTraitExpr, clang::CXXNoexceptExpr>(statement)) return {};
  if (const auto* loop = dyn_cast<clang::ForStmt>(&statement)) {
    return {loop->getInit(), loop->getConditionVariableDeclStmt(), loop->getCond(), loop->getBody(),
            loop->getInc()};
  }
  if (const auto* binary = dyn_cast<clang::BinaryOperator>(&statement);
      binary != nullptr && binary->isAssignmentOp()) {
    return {binary->getRHS(), binary->getLHS()};
  }
  if (const auto* argument = dyn_cast<clang::CXXDefaultArgExpr>(&statement)) return {argument->getExpr()};
  if (const auto* field = dyn_cast<clang::CXXDefaultInitExpr>(&statement)) return {field->getExpr()};
  return llvm::SmallVector<const clang::Stmt*>(statement.children());
}

// Keeps its own stack, since generated code nests expressions deeply.
void note_calls_under(const clang::Stmt* root, std::vector<SpelledCall>& calls) {
  struct Visit {
    const clang::Stmt* statement;
    bool parts_done;
  };
  std::vector<Visit> pending = {{root, false}};
  while (!pending.empty()) {
    const auto [statement, parts_done] = pending.back();
    pending.pop_back();
    if (statement == nullptr) continue;
    if (parts_done) {
      note_call(*statement, calls);
      continue;
    }
    pending.push_back({statement, true});
    const llvm::SmallVector<const clang::Stmt*> parts = emitted_parts(*statement);
    for (const clang::Stmt* part : llvm::reverse(parts)) pending.push_back({part, false});
  }
}

}  // namespace

std::vector<SpelledCall> spell_indirect_calls(const clang::Decl& declaration) {
  std::vector<SpelledCall> calls;
  if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(&declaration)) {
    for (const clang::CXXCtorInitializer* initializer : constructor->inits()) {
      note_calls_under(initializer->getInit(), calls);
    }
  }
  const auto* variable = dyn_cast<clang::VarDecl>(&declaration);
  note_calls_under(variable != nullptr ? variable->getInit() : declaration.getBody(), calls);
  return calls;
}

}  // namespace calltape::llvm_pass
