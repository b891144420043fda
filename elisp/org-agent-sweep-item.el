;;; org-agent-sweep-item.el --- One entry of a list that is swept -*- lexical-binding: t -*-

;;; Commentary:

;; This file has the item, which is what a sweep knows of one entry, and finds
;; the entry of an item again after other entries have been changed.
;;
;; An entry is named by its path and a hash of its text, so it does not matter
;; how lines slide.  Twins, equal in both, are told apart by their order.

;;; Code:

(require 'cl-lib)
(require 'org-agent-core)
(require 'org-agent-proposals)
(require 'org-agent-request)

(cl-defstruct (org-agent-sweep-item (:constructor org-agent-sweep-item-create) (:copier nil))
  "An entry of a list."
  (target nil :documentation "What names it to the kernel.")
  (twins nil :documentation "The twins that it is one of, or nil.")
  (note nil :documentation "Why it is in the list, in a few words.")
  (fixes nil :documentation "Its likely fixes, each a plist of a :label and :edits.")
  (details nil :documentation "What a skill has said of it, once that has come.")
  (asking nil :documentation "Non-nil while its details are on their way.")
  (toggled nil :documentation "Non-nil if the user has turned its found dates on, or off.")
  (changes nil :documentation "The user's edits to it, which join the plan of the next key.")
  (failure nil :documentation "Why its last step, or the question for its details, failed."))

(cl-defstruct (org-agent-sweep-item--twins (:constructor org-agent-sweep-item--twins (lines))
                                           (:copier nil))
  "Entries that only their lines tell apart."
  (lines nil :documentation "Their lines when the list was read.")
  (edited nil :documentation "Those of the lines whose entries a step has edited since."))

(defun org-agent-sweep-item-key (target)
  "Return what TARGET has in common with the targets of its twins."
  (list (plist-get target :hash) (plist-get target :file) (plist-get target :olp)))

(defun org-agent-sweep-item-title (item)
  "Return the title of ITEM, as it is read."
  (let ((target (org-agent-sweep-item-target item)))
    (org-link-display-format (or (car (last (plist-get target :olp))) (plist-get target :file)))))

;;;; Reading a list

(defun org-agent-sweep-item-make-all (listed then failed)
  "Call THEN with an item for each entry in LISTED, or FAILED with a sentence.
Each of LISTED is a position, a target or a link's address, or a plist with
one as its :entry, a :note and :fixes.  An entry that is gone gets no item."
  (let ((listed (mapcar (lambda (each)
                          (if (and (consp each) (plist-get each :entry)) each (list :entry each)))
                        listed)))
    (org-agent-request
     'targets (list :entries (vconcat (mapcar (lambda (each) (plist-get each :entry)) listed)))
     (lambda (found)
       (cl-loop with seen = (make-hash-table :test #'equal)
                with twins = (make-hash-table :test #'equal)
                for each in listed
                for named in found
                for target = (plist-get named :target)
                for key = (org-agent-sweep-item-key target)
                for place = (cons (plist-get target :line) key)
                when (and (cdr (plist-get named :twins)) (not (gethash key twins)))
                do (puthash key (org-agent-sweep-item--twins (plist-get named :twins)) twins)
                when (and target (not (gethash place seen)))
                collect (puthash place
                                 (org-agent-sweep-item-create
                                  :target target :twins (gethash key twins)
                                  :note (plist-get each :note) :fixes (plist-get each :fixes))
                                 seen)
                into items
                finally (funcall then items)))
     failed 300)))

;;;; Twins

(defun org-agent-sweep-item-set-edited (item edited)
  "Note that a step has EDITED the entry of ITEM or, if nil, that this was undone."
  (when-let* ((twins (org-agent-sweep-item-twins item))
              (line (plist-get (org-agent-sweep-item-target item) :line)))
    (cl-callf2 remq line (org-agent-sweep-item--twins-edited twins))
    (when edited (push line (org-agent-sweep-item--twins-edited twins)))))

(defun org-agent-sweep-item--line-now (twins line now)
  "Return which of the lines NOW has the one of TWINS that was on LINE, or nil."
  (let* ((all (org-agent-sweep-item--twins-lines twins))
         (edited (org-agent-sweep-item--twins-edited twins))
         ;; An edit to the log alone leaves an entry a twin.
         (left (if (= (length all) (length now)) all (seq-difference all edited #'eq))))
    (and (= (length left) (length now))
         (when-let* ((index (seq-position left line))) (nth index now)))))

(defun org-agent-sweep-item-locate (items then failed)
  "Call THEN with a function to bring a target up to date, or FAILED with why.
The function takes one of ITEMS, and its target or any other.  It returns
nil if twins of that entry have come or gone, as it could be the wrong one."
  (let* ((lines (make-hash-table :test #'eq))
         (asked (seq-filter (lambda (item)
                              (when-let* ((twins (org-agent-sweep-item-twins item)))
                                (and (not (gethash twins lines)) (puthash twins t lines))))
                            items))
         (update
          (lambda (item target)
            (let ((twins (org-agent-sweep-item-twins item)))
              (if (and twins (equal (org-agent-sweep-item-key target)
                                    (org-agent-sweep-item-key (org-agent-sweep-item-target item))))
                  (when-let* ((line (org-agent-sweep-item--line-now
                                     twins (plist-get target :line) (gethash twins lines))))
                    (plist-put (copy-sequence target) :line line))
                target)))))
    (if (not asked)
        (funcall then update)
      (org-agent-request
       'targets (list :entries (vconcat (mapcar #'org-agent-sweep-item-target asked)))
       (lambda (found)
         (cl-loop for item in asked for named in found
                  do (puthash (org-agent-sweep-item-twins item) (plist-get named :twins) lines))
         (funcall then update))
       failed))))

;;;; What is known of it

(defun org-agent-sweep-item-learn (item details)
  "Keep the DETAILS that have come for ITEM.  They name the text that is shown."
  (let ((target (plist-get details :entry)))
    (unless (equal (org-agent-sweep-item-key target)
                   (org-agent-sweep-item-key (org-agent-sweep-item-target item)))
      ;; The fixes were made for another text.
      (setf (org-agent-sweep-item-target item) target
            (org-agent-sweep-item-twins item) nil
            (org-agent-sweep-item-fixes item) nil))
    (setf (org-agent-sweep-item-details item) details)))

(defun org-agent-sweep-item-places (item)
  "Return the targets of the places that are suggested for ITEM."
  (mapcar (lambda (place) (plist-get place :entry))
          (plist-get (org-agent-sweep-item-details item) :places)))

(defun org-agent-sweep-item-project (item)
  "Return the waiting proposal that would move ITEM into a new project, or nil."
  (seq-find (lambda (proposal)
              (org-agent-proposals-member-p (org-agent-sweep-item-target item)
                                            (org-agent-proposals-members proposal)))
            (org-agent-proposals)))

(defun org-agent-sweep-item-change (item op)
  "Return the user's edit of the kind OP to ITEM, if there is one."
  (seq-find (lambda (edit) (equal (plist-get edit :op) op)) (org-agent-sweep-item-changes item)))

(defun org-agent-sweep-item-found-dates (item)
  "Return the dates in the words of ITEM, but for those that the user has set."
  (seq-remove (lambda (date) (org-agent-sweep-item-change item (plist-get date :op)))
              (plist-get (org-agent-sweep-item-details item) :dates)))

(defun org-agent-sweep-item-dates (item)
  "Return the edits for the found dates that are to be set as ITEM is filed."
  (unless (xor (plist-get (org-agent-sweep-item-details item) :guessed)
               (org-agent-sweep-item-toggled item))
    (mapcar (lambda (date) (list :op (plist-get date :op) :date (plist-get date :date)))
            (org-agent-sweep-item-found-dates item))))

(defun org-agent-sweep-item-heading (item)
  "Return the heading of ITEM as the user's edits would leave it.
It is a plist of :todo, :priority, :title, :tags, :scheduled, :deadline
and :effort."
  (let ((heading (copy-sequence (plist-get (org-agent-sweep-item-details item) :heading))))
    (dolist (edit (org-agent-sweep-item-changes item) heading)
      (pcase (pcase (plist-get edit :op)
               ("set_todo" '(:todo :todo))
               ("set_priority" '(:priority :priority))
               ("set_title" '(:title :title))
               ("set_property" '(:effort :value))
               ("schedule" '(:scheduled :date))
               ("deadline" '(:deadline :date))
               ("set_tags" :tags))
        (:tags (setq heading
                     (plist-put heading :tags
                                (append (seq-difference (plist-get heading :tags)
                                                        (plist-get edit :remove))
                                        (plist-get edit :add) nil))))
        (`(,part ,field) (setq heading (plist-put heading part (plist-get edit field))))))))

(provide 'org-agent-sweep-item)
;;; org-agent-sweep-item.el ends here
