#include "llvm-pass/signatures.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/RecordLayout.h>
#include <clang/Basic/TargetInfo.h>

#include "instrument/values.h"
#include "llvm-pass/target.h"

namespace calltape::llvm_pass {
namespace {

using clang::QualType;
using instrument::scalar_layout;
using instrument::ValueLayout;
using llvm::dyn_cast;
using ValueKind = ValueLayout::Kind;

class Describer {
 public:
  Describer(const clang::ASTContext& context, const instrument::Target& target)
      : context_(context), target_(target) {}

  [[nodiscard]] ValueLayout passed_layout(QualType type, llvm::StringRef name) const {
    if (!type->isReferenceType()) return named(layout_of(type), name, type.getUnqualifiedType());
    const QualType referent = type.getNonReferenceType();
    const QualType qualified = context_.getBaseElementType(referent);
    const bool an_input =
        (qualified.isConstQualified() || type->isRValueReferenceType()) && !qualified.isVolatileQualified();
    return named(instrument::reference_layout(target_, layout_of(referent), an_input), name, type);
  }

  [[nodiscard]] Passing passing(QualType type) const {
    const clang::RecordDecl* record = type->isIncompleteType() ? nullptr : type->getAsRecordDecl();
    if (record == nullptr) return Passing::kByValue;
    if (!record->canPassInRegisters()) return Passing::kByHiddenPointer;
    const auto* cxx_class = dyn_cast<clang::CXXRecordDecl>(record);
    return bits_of(type) == 0 || (cxx_class != nullptr && cxx_class->isEmpty()) ? Passing::kNotAtAll
                                                                                : Passing::kByValue;
  }

 private:
  [[nodiscard]] ValueLayout named(ValueLayout layout, llvm::StringRef name, QualType type) const {
    clang::PrintingPolicy spelling = context_.getPrintingPolicy();
    spelling.AnonymousTagLocations = false;  // Paths that -ffile-prefix-map does not reach.
    return instrument::named(std::move(layout), name, type.getAsString(spelling));
  }

  [[nodiscard]] uint64_t bits_of(QualType type) const {
    return type->isIncompleteType() || !type->isConstantSizeType() ? 0 : context_.getTypeSize(type);
  }

  [[nodiscard]] bool is_plain_char(QualType type) const {
    return context_.hasSameUnqualifiedType(type, context_.CharTy);
  }

  [[nodiscard]] ValueLayout layout_of(QualType type) const {
    const uint64_t bits = bits_of(type);
    if (bits == 0 || bits > instrument::kMostValueBits) return scalar_layout(ValueKind::kOpaque, bits);
    if (type->isBooleanType()) return scalar_layout(ValueKind::kBool, bits);
    if (is_plain_char(type)) return scalar_layout(ValueKind::kChar, bits);
    if (type->isIntegralOrEnumerationType() && !type->isBitIntType()) return integer_layout(type);
    if (type->isRealFloatingType()) return scalar_layout(ValueKind::kFloat, bits);
    if (type->isPointerType() || type->isReferenceType()) {
      const bool is_text =
          type->isPointerType() && context_.hasSameType(type->getPointeeType(), context_.CharTy.withConst());
      return scalar_layout(is_text ? ValueKind::kText : ValueKind::kPointer, bits);
    }
    if (const clang::ArrayType* array = context_.getAsConstantArrayType(type)) {
      return instrument::array_layout(layout_of(array->getElementType()), bits);
    }
    const clang::RecordDecl* record = type->getAsRecordDecl();
    return record != nullptr ? record_layout(*record->getDefinition(), bits)
                             : scalar_layout(ValueKind::kOpaque, bits);
  }

  [[nodiscard]] ValueLayout integer_layout(QualType type) const {
    ValueLayout layout = scalar_layout(
        type->isSignedIntegerOrEnumerationType() ? ValueKind::kSigned : ValueKind::kUnsigned, bits_of(type));
    const auto* enumeration = type->getAs<clang::EnumType>();
    if (enumeration == nullptr || layout.kind == ValueKind::kOpaque) return layout;
    for (const clang::EnumConstantDecl* item : enumeration->getDecl()->enumerators()) {
      layout.enumerators.push_back(
          {item->getNameAsString(), item->getInitVal().extOrTrunc(64).getZExtValue()});
    }
    return instrument::narrowed(layout, layout.bits);
  }

  [[nodiscard]] ValueLayout record_layout(const clang::RecordDecl& declaration, uint64_t bits) const {
    ValueLayout record = scalar_layout(ValueKind::kOpaque, bits);
    const auto* cxx_class = dyn_cast<clang::CXXRecordDecl>(&declaration);
    if (declaration.isUnion() || declaration.isLambda() ||
        (cxx_class != nullptr && cxx_class->getNumVBases() != 0))
      return record;
    record.kind = ValueKind::kStruct;
    if (cxx_class != nullptr) add_bases(record, *cxx_class);
    for (const clang::FieldDecl* field : declaration.fields()) {
      if (field->isUnnamedBitField()) continue;
      ValueLayout layout = named(layout_of(field->getType()), "", field->getType());
      if (field->isBitField()) layout = instrument::narrowed(layout, bit_field_width(*field));
      instrument::add_field(record, std::move(layout), field->getName(), context_.getFieldOffset(field));
    }
    if (!is_in_namespace_std(declaration)) return record;
    return instrument::standard_layout(target_, std::move(record), declaration.getName(),
                                       is_template_of_char(declaration));
  }

  void add_bases(ValueLayout& record, const clang::CXXRecordDecl& cxx_class) const {
    for (const clang::CXXBaseSpecifier& specifier : cxx_class.bases()) {
      const clang::CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
      if (base->isEmpty()) continue;
      instrument::add_field(
          record, named(layout_of(specifier.getType()), "", specifier.getType()), "",
          context_.toBits(context_.getASTRecordLayout(&cxx_class).getBaseClassOffset(base)));
    }
  }

  static bool is_in_namespace_std(const clang::RecordDecl& record) {
    for (const clang::DeclContext* scope = record.getDeclContext()->getRedeclContext(); scope->isNamespace();
         scope = scope->getParent()) {
      if (scope->isStdNamespace()) return true;
    }
    return false;
  }

  [[nodiscard]] bool is_template_of_char(const clang::RecordDecl& record) const {
    const auto* instance = dyn_cast<clang::ClassTemplateSpecializationDecl>(&record);
    if (instance == nullptr || instance->getTemplateArgs().size() == 0) return false;
    const clang::TemplateArgument& first = instance->getTemplateArgs()[0];
    return first.getKind() == clang::TemplateArgument::Type && is_plain_char(first.getAsType());
  }

  const clang::ASTContext& context_;
  const instrument::Target target_;
};

}  // namespace

SourceFacts::Signature describe_signature(const clang::FunctionDecl& function) {
  const clang::ASTContext& context = function.getASTContext();
  const std::optional<instrument::Target> target =
      find_target(context.getTargetInfo().getTriple(), context.getTypeSize(context.VoidPtrTy));
  if (!target) return {};  // The pass reports that.
  const Describer describer(context, *target);
  instrument::Signature signature;
  std::string passing;
  const auto add = [&](QualType type, llvm::StringRef name) {
    signature.arguments.push_back(instrument::as_little_endian(*target, describer.passed_layout(type, name)));
    passing += static_cast<char>(describer.passing(type));
  };
  if (const auto* method = dyn_cast<clang::CXXMethodDecl>(&function);
      method != nullptr && method->isImplicitObjectMemberFunction()) {
    add(method->getThisType(), "this");
  }
  for (const clang::ParmVarDecl* parameter : function.parameters())
    add(parameter->getType(), parameter->getName());
  if (!function.getReturnType()->isVoidType())
    signature.result =
        instrument::as_little_endian(*target, describer.passed_layout(function.getReturnType(), ""));
  signature.variadic = function.isVariadic();
  return {passing, instrument::encode(signature)};
}

}  // namespace calltape::llvm_pass
